//! Loads above the rate of one worker id, which borrow further worker ids.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use harness::{Session, sleep_ms};

use crate::calls::build_count_query;
use crate::inserts::{create_table, write_copy_file};
use crate::measure::{compute_percentile, measure_medians, measure_query_ms, print_table_header};
use crate::{Bench, wait_for_clock};

const ROUND_COUNT: usize = 3;
const BATCH: &str = "SELECT cardinality(snowflake_next_batch(10000000))";

/// Each sample includes the time to borrow.
fn wait_for_single_worker_id(session: &mut Session) {
    wait_for_clock(session);
    while session.query_i64("SELECT worker_id_count FROM snowflake_status") > 1 {
        sleep_ms(100);
    }
}

fn read_lead_ms(session: &mut Session) -> f64 {
    session
        .query_i64("SELECT (1000 * extract(epoch FROM clock_lead))::bigint FROM snowflake_status")
        as f64
}

pub fn measure_bursts(bench: &Bench, js53_bench: &Bench) {
    print_table_header(
        "Bursts, and the ratio to snowflake's time",
        "Workload | snowflake | Alternative | Its time",
    );
    let mut session = js53_bench.server.connect();
    let copy = write_copy_file(js53_bench, 5_000_000);
    let times = measure_medians(&js53_bench.generators[..2], ROUND_COUNT, |generator| {
        create_table(&mut session, "t", generator, "");
        session.execute("CHECKPOINT");
        wait_for_single_worker_id(&mut session);
        measure_query_ms(&mut session, &copy)
    });
    println!(
        "| COPY of 5 million rows, `js53` | {:.0} ms | `bigserial` | {} |",
        times[0].value,
        times[1].format_ratio()
    );

    let mut session = bench.server.connect();
    let expressions = [
        &bench.generators[0].expression,
        &bench.generators[2].expression,
        "n",
    ];
    let times = measure_medians(&expressions, ROUND_COUNT, |expression| {
        wait_for_single_worker_id(&mut session);
        measure_query_ms(&mut session, &build_count_query(expression, 80_000_000))
    });
    for (name, time) in [("`nextval`, CACHE 1000", times[1]), ("No call", times[2])] {
        println!(
            "| 80 million calls in a statement | {:.0} ms | {name} | {} |",
            times[0].value,
            time.format_ratio()
        );
    }

    print_table_header("A batch of 10 million IDs", "Measure | Value");
    let leads = measure_medians(&[BATCH], ROUND_COUNT, |sql| {
        wait_for_single_worker_id(&mut session);
        session.execute(sql);
        read_lead_ms(&mut session)
    });
    println!("| Lead over the clock afterwards | {} ms |", leads[0].value);
    measure_concurrent_insert(bench);
}

fn measure_concurrent_insert(bench: &Bench) {
    let mut session = bench.server.connect();
    create_table(&mut session, "t", &bench.generators[0], "PRIMARY KEY");
    let mut measure_latency = |label: &str| {
        let mut take_sample = || {
            sleep_ms(1);
            measure_query_ms(&mut session, "INSERT INTO t (n) VALUES (1)")
        };
        let samples: Vec<f64> = (0..5000).map(|_| take_sample()).collect();
        let max = samples.iter().copied().fold(0.0, f64::max);
        let p99 = compute_percentile(samples, 99);
        println!("| Single-row insert {label}, p99 and maximum | {p99:.1} ms, {max:.1} ms |");
    };
    measure_latency("alone");
    let is_finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut session = bench.server.connect();
            while !is_finished.load(Relaxed) {
                session.execute(BATCH);
            }
        });
        measure_latency("beside continuous batches");
        is_finished.store(true, Relaxed);
    });
}
