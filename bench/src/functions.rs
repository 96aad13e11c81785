//! The other functions at 10 thousand and 10 million rows, against comparable built-in operations.

use crate::calls::build_count_query;
use crate::measure::{measure_medians, measure_query_ms, print_table_header, read_memory_mb};
use crate::{Bench, wait_for_clock};

/// Each row count, and the number of rounds that gives a stable median.
const SIZES: [(u32, usize); 2] = [(10_000, 201), (10_000_000, 7)];
const COLUMNS: &str =
    "Workload | Baseline | ns per row, 10 thousand | ratio | 10 million | ratio | MB";

/// Prints a row of [`COLUMNS`]. `labels` and `queries` hold the measured query, then its baseline.
/// `setup_sql` runs before each sample. The row count replaces ROWS in all SQL.
fn compare_queries(bench: &Bench, labels: [&str; 2], queries: [&str; 2], setup_sql: &str) {
    let mut session = bench.server.connect();
    let pid = session.query_i64("SELECT pg_backend_pid()");
    let peak_before_mb = read_memory_mb(pid, "VmPeak");
    let cells = SIZES.map(|(row_count, round_count)| {
        let substitute_row_count = |sql: &str| sql.replace("ROWS", &row_count.to_string());
        let times = measure_medians(&[queries[1], queries[0]], round_count, |query| {
            session.execute(&substitute_row_count(setup_sql));
            wait_for_clock(&mut session);
            measure_query_ms(&mut session, &substitute_row_count(query)) * 1e6
                / f64::from(row_count)
        });
        format!("{:.1} | {:.2}×", times[1].value, times[1].ratio)
    });
    let peak_growth_mb = read_memory_mb(pid, "VmPeak") - peak_before_mb;
    println!(
        "| {} | {} | {peak_growth_mb:.0} |",
        labels.join(" | "),
        cells.join(" | ")
    );
}

pub fn measure_decoding_functions(bench: &Bench) {
    let mut session = bench.server.connect();
    for (row_count, _) in SIZES {
        session.execute(&format!(
            "CREATE TABLE t{row_count} AS
             SELECT id, snowflake_timestamp(id) AS at, snowflake_to_text(id) AS base62,
                    id::text AS digits
             FROM unnest(snowflake_next_batch({row_count})) id"
        ));
        session.execute(&format!("VACUUM (FREEZE, ANALYZE) t{row_count}"));
    }
    print_table_header(
        "count() over a scan. MB is the growth of the backend's peak memory",
        COLUMNS,
    );
    let build_query = |expression: &str| format!("SELECT count({expression}) FROM tROWS");
    for (expression, baseline) in [
        ("int8abs(id)", "id"),
        ("snowflake_timestamp(id)", "id"),
        ("snowflake_timestamp(id, 'twitter')", "id"),
        ("snowflake_decode(id)", "id"),
        ("snowflake_min(at)", "at"),
        ("snowflake_max(at)", "at"),
        ("snowflake_encode(at, 1, 2, 3)", "at"),
        ("snowflake_between(id, '2025-01-01', '2090-01-01')", "id"),
        ("snowflake_to_text(id)", "id::text"),
        ("snowflake_from_text(base62)", "digits::bigint"),
    ] {
        let labels = [expression, baseline].map(|label| format!("`{label}`"));
        compare_queries(
            bench,
            [&labels[0], &labels[1]],
            [&build_query(expression), &build_query(baseline)],
            "",
        );
    }
    let one_field = "SELECT count(worker_id) FROM tROWS, snowflake_decode(id)";
    compare_queries(
        bench,
        ["`snowflake_decode(id)` in FROM, 1 count", "`id`"],
        [one_field, &build_query("id")],
        "",
    );
    let fields =
        "SELECT count(created_at), count(datacenter_id), count(worker_id), count(sequence)";
    for (label, source) in [
        (
            "4 counts of stored columns",
            "tROWS s(created_at, datacenter_id, worker_id, sequence)",
        ),
        (
            "`snowflake_decode(id)` in FROM, 4 counts",
            "tROWS, snowflake_decode(id)",
        ),
        (
            "`snowflake_decode(id, layout)` in FROM, 4 counts",
            "tROWS, snowflake_decode(id, 'twitter')",
        ),
        (
            "`(snowflake_decode(id)).*`, 4 counts",
            "(SELECT (snowflake_decode(id)).* FROM tROWS) s",
        ),
    ] {
        compare_queries(
            bench,
            [label, "`id`"],
            [&format!("{fields} FROM {source}"), &build_query("id")],
            "",
        );
    }
}

pub fn measure_remaining_functions(bench: &Bench) {
    let build_query = |expression: &str| build_count_query(expression, "ROWS");
    print_table_header("The remaining functions", COLUMNS);
    compare_queries(
        bench,
        ["`snowflake_next_batch`", "single calls"],
        [
            "SELECT cardinality(snowflake_next_batch(ROWS))",
            &build_query("snowflake_next()"),
        ],
        "",
    );
    compare_queries(
        bench,
        ["`snowflake_last()`", "`lastval()`"],
        [&build_query("snowflake_last()"), &build_query("lastval()")],
        "SELECT snowflake_next(), nextval('plain')",
    );

    print_table_header("The views", "Query | ms");
    let mut session = bench.server.connect();
    let queries = [
        "SELECT 1",
        "TABLE snowflake_status",
        "TABLE snowflake_workers",
    ];
    for (query, median) in queries.iter().zip(measure_medians(&queries, 201, |query| {
        measure_query_ms(&mut session, query)
    })) {
        println!("| `{query}` | {:.2} |", median.value);
    }
}
