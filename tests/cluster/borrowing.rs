//! Bursts above the rate of one worker id, and the ranges of IDs that a backend reserves.

use harness::{LoadGenerator, Server, assert_unique, create_shared_pool, wait_for_value};

use crate::support::assert_in_range;

/// 16 IDs in each millisecond and 8 worker ids, so that any loop is a burst.
const SLOW_LAYOUT: &str = "worker=3,sequence=4";

fn list_worker_ids(server: &Server, id_count: u32) -> String {
    server.connect().query_text(&format!(
        "SELECT string_agg(DISTINCT (snowflake_decode(id)).worker_id::text, ',')
         FROM unnest(snowflake_next_batch({id_count})) AS id"
    ))
}

/// A new pool lends no worker id during its first seconds.
fn wait_for_worker_id_count(server: &Server, expected: usize) {
    let list = || list_worker_ids(server, 4000);
    wait_for_value("borrowed worker ids", list, |ids| {
        ids.split(',').count() == expected
    });
}

#[test]
fn burst_borrows_free_worker_ids_and_yields_them_to_new_server() {
    let pool = create_shared_pool();
    let build_server = || {
        Server::with_store(&pool)
            .with_setting("snowflake.layout", SLOW_LAYOUT)
            .with_setting("snowflake.max_lead", "200ms")
    };
    let mut first = build_server().start_with_extension();
    let first_load = LoadGenerator::start(&first);
    wait_for_worker_id_count(&first, 8);
    first.wait_for_status("worker_id_count = 8");

    let second = build_server().start_with_extension();
    let second_load = LoadGenerator::start(&second);
    wait_for_value(
        "a worker id less",
        || list_worker_ids(&first, 4000),
        |ids| ids.split(',').count() < 8,
    );
    first.set_setting("snowflake.max_worker_ids", 1);
    first.reload();
    first.wait_for_status("worker_id_count = 1");
    wait_for_worker_id_count(&second, 7);
    assert_unique([first_load.finish(), second_load.finish()]);
    second.wait_for_status("worker_id_count = 1 AND state = 'ready' AND claims = 1");
}

#[test]
fn call_after_burst_and_sleep_has_current_timestamp() {
    let server = Server::with_fixed_worker_id(1).start_with_extension();
    let mut session = server.connect();
    session.execute(
        "CREATE FUNCTION measure_age_ms(burst_size int) RETURNS bigint LANGUAGE plpgsql AS $$
         DECLARE called_at timestamptz;
         BEGIN
             PERFORM snowflake_next() FROM generate_series(1, burst_size);
             PERFORM pg_sleep(0.3);
             called_at := clock_timestamp();
             RETURN 1000 * extract(epoch FROM called_at - snowflake_timestamp(snowflake_next()));
         END $$",
    );
    // An error stops PostgreSQL's timers.
    session.assert_error(
        "SELECT snowflake_next() / (1000 - n) FROM generate_series(1, 1000) n",
        "22012",
        &[],
    );
    // The sizes differ, so that at least one burst ends within a range.
    for burst_size in [1000, 1001, 1002] {
        assert_in_range(
            session.query_i64(&format!("SELECT measure_age_ms({burst_size})")),
            ..=200,
        );
    }
}

#[test]
fn statement_after_burst_in_same_transaction_has_no_earlier_timestamp() {
    let server = Server::with_fixed_worker_id(1).start_with_extension();
    let mut session = server.connect();
    for track_activities in ["on", "off"] {
        session.execute(&format!("BEGIN; SET track_activities = {track_activities}"));
        for burst_size in 200..250 {
            session.execute(&format!("SELECT count(snowflake_next()), pg_sleep(0.002) FROM generate_series(1, {burst_size})"));
            session.assert_rows("SELECT snowflake_timestamp(snowflake_next()) >= date_trunc('ms', statement_timestamp())", "t");
        }
        session.execute("COMMIT");
    }
}
