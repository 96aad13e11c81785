//! Draws panels of horizontal bars as SVG.

use crate::Generator;
use crate::measure::Median;

const LINE_HEIGHT: usize = 22;
const LABEL_WIDTH: f64 = 170.0;
const MAX_BAR_WIDTH: f64 = 440.0;

pub struct Panel {
    title: String,
    /// The label and value of each bar. The first bar is snowflake's.
    bars: Vec<(String, f64)>,
}

impl Panel {
    pub fn new(title: &str, generators: &[Generator], medians: &[Median]) -> Self {
        let names = generators
            .iter()
            .map(|generator| generator.name.replace('&', "&amp;").replace('<', "&lt;"));
        Self {
            title: title.into(),
            bars: names
                .zip(medians.iter().map(|median| median.value))
                .collect(),
        }
    }
}

pub fn render_svg(panels: &[Panel]) -> String {
    let mut body = String::new();
    let mut y = 0;
    for Panel { title, bars } in panels {
        y += LINE_HEIGHT + 10;
        body += &format!("<text x='10' y='{y}' font-weight='bold'>{title}</text>\n");
        let scale = MAX_BAR_WIDTH / bars.iter().map(|(_, value)| *value).fold(0.0, f64::max);
        for (index, (name, value)) in bars.iter().enumerate() {
            y += LINE_HEIGHT;
            let width = value * scale;
            let color = if index == 0 { "#1769c2" } else { "#a3acb5" };
            body += &format!(
                "<text x='20' y='{y}'>{name}</text>\
                 <rect x='{LABEL_WIDTH}' y='{}' width='{width:.1}' height='16' fill='{color}'/>\
                 <text x='{:.1}' y='{y}'>{value:.1}</text>\n",
                y - 13,
                LABEL_WIDTH + width + 6.0
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='680' height='{}' font-family='sans-serif' \
         font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + LINE_HEIGHT
    )
}
