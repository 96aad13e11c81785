//! The cost of a call, with no table.

use std::fmt::Display;
use std::sync::Barrier;

use harness::{Session, run_in_parallel};

use crate::chart::Panel;
use crate::measure::{compute_percentile, measure_medians, print_table_header};
use crate::{Bench, wait_for_clock};

/// Times a query in the server, where the round trip does not hide 3,000 calls.
const CREATE_TIMER: &str = "
    CREATE OR REPLACE FUNCTION measure_ns(query text) RETURNS float8 LANGUAGE plpgsql AS $$
    DECLARE started_at timestamptz := clock_timestamp();
    BEGIN
        EXECUTE query;
        RETURN 1e9 * extract(epoch FROM clock_timestamp() - started_at);
    END $$";

pub fn build_count_query(expression: &str, row_count: impl Display) -> String {
    format!("SELECT count({expression}) FROM (SELECT generate_series(1, {row_count}) n) s")
}

/// Runs the query in every session at once, and returns the median time of a row.
fn measure_row_ns(sessions: &mut [Session], expression: &str, row_count: u32) -> f64 {
    let sql = format!(
        "SELECT measure_ns($${}$$)",
        build_count_query(expression, row_count)
    );
    let barrier = Barrier::new(sessions.len());
    let times = run_in_parallel(sessions, |session| {
        barrier.wait();
        session.query_text(&sql).parse().unwrap()
    });
    compute_percentile(times, 50) / f64::from(row_count)
}

pub fn measure_net_cost(bench: &Bench) -> Panel {
    bench.server.connect().execute(CREATE_TIMER);
    print_table_header(
        "Net time of a call, and its ratio to snowflake's",
        &format!(
            "Calls in a statement | Backends | {}",
            bench.format_generator_names()
        ),
    );
    let measure_row = |(row_count, backend_count, round_count): (u32, usize, usize)| {
        let mut sessions: Vec<Session> =
            (0..backend_count).map(|_| bench.server.connect()).collect();
        let medians = measure_medians(&bench.generators, round_count, |generator| {
            wait_for_clock(&mut sessions[0]);
            let [before, total, after] = ["n", &generator.expression, "n"]
                .map(|expression| measure_row_ns(&mut sessions, expression, row_count));
            total - (before + after) / 2.0
        });
        // This is a ratio of medians, because the net time of a single round can be near zero.
        let format_cell =
            |net_ns: f64| format!("{net_ns:.1} ns ({:.1}×)", net_ns / medians[0].value);
        let cells: Vec<String> = medians
            .iter()
            .map(|median| format_cell(median.value))
            .collect();
        println!("| {row_count} | {backend_count} | {} |", cells.join(" | "));
        medians
    };
    let [large_medians, ..] = [
        (2_000_000, 1, 15),
        (3000, 1, 301),
        (1_000_000, 2, 9),
        (250_000, 8, 5),
    ]
    .map(measure_row);
    Panel::new("One call, net ns", &bench.generators, &large_medians)
}
