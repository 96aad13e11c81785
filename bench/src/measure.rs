//! Timing, medians and tables.

use std::time::Instant;

use harness::Session;

pub fn measure_ms(operation: impl FnOnce()) -> f64 {
    let start = Instant::now();
    operation();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn measure_query_ms(session: &mut Session, sql: &str) -> f64 {
    measure_ms(|| session.execute(sql))
}

pub fn compute_percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) * percent / 100]
}

#[derive(Clone, Copy)]
pub struct Median {
    pub value: f64,
    /// The median ratio of this item's sample to the first item's sample in the same round.
    pub ratio: f64,
    /// The lowest and the highest of those ratios.
    ratio_range: [f64; 2],
}

impl Median {
    pub fn format_ratio(self) -> String {
        let [min, max] = self.ratio_range;
        format!("{:.2}× ({min:.2}–{max:.2}×)", self.ratio)
    }
}

/// Samples every item in each round, so that drift in the machine's speed affects all items equally.
pub fn measure_medians<T>(
    items: &[T],
    round_count: usize,
    mut take_sample: impl FnMut(&T) -> f64,
) -> Vec<Median> {
    let rounds: Vec<Vec<f64>> = (0..round_count)
        .map(|_| items.iter().map(&mut take_sample).collect())
        .collect();
    let compute_median = |index: usize| {
        let ratios: Vec<f64> = rounds.iter().map(|round| round[index] / round[0]).collect();
        Median {
            value: compute_percentile(rounds.iter().map(|round| round[index]).collect(), 50),
            ratio_range: [0, 100].map(|percent| compute_percentile(ratios.clone(), percent)),
            ratio: compute_percentile(ratios, 50),
        }
    };
    (0..items.len()).map(compute_median).collect()
}

/// Reads a size from `/proc/PID/status`, in megabytes.
pub fn read_memory_mb(pid: i64, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

/// The names in `columns` are separated by " | ".
pub fn print_table_header(title: &str, columns: &str) {
    let separator = "--:|".repeat(columns.matches('|').count());
    println!("\n{title}\n\n| {columns} |\n|---|{separator}");
}
