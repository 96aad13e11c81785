//! Clock steps, and the limit on how far IDs may lead the clock.

use harness::{
    LoadGenerator, Server, assert_increasing, assert_unique, create_shared_pool, sleep_ms,
    wait_for_value,
};

use super::{HIGH_WATER_MARK_DELAY_MS, measure_clock_lead_ms, run_in_both_modes};
use crate::support::{HOUR_MS, SECOND_MS, SELECT_NEXT_ID, assert_contains, assert_in_range};

const DAY_MS: i64 = 24 * HOUR_MS;
const YEAR_MS: i64 = 365 * DAY_MS;

#[test]
fn backward_clock_steps_keep_order_without_errors() {
    run_in_both_modes(|server| {
        let server = server.with_clock_offset(0).start_with_extension();
        let load = LoadGenerator::start(&server);
        for offset_ms in [-10, -10 * SECOND_MS, -2 * HOUR_MS, 0] {
            server.set_clock_offset(offset_ms);
            sleep_ms(HIGH_WATER_MARK_DELAY_MS);
            load.wait_for_progress();
        }
        assert_unique([load.finish()]);
    });
}

#[test]
fn timestamps_recover_after_forward_clock_jump() {
    let store = create_shared_pool();
    let server = Server::with_store(&store)
        .with_clock_offset(0)
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    server.set_clock_offset(YEAR_MS);
    load.wait_for_progress();
    assert_in_range(measure_clock_lead_ms(&server), YEAR_MS - DAY_MS..);
    server.set_clock_offset(0);
    wait_for_value(
        "a clock lead below 10000 ms",
        || measure_clock_lead_ms(&server),
        |lead_ms| *lead_ms < 10 * SECOND_MS,
    );
    load.wait_for_progress();
    let result = load.stop();
    assert_eq!(result.errors.first(), None);
    assert_unique([result.ids]);
    assert_contains(&server.read_log(), "the clock was wrong");
    // The warning about clock skew compares the clock of this host with the store's.
    assert_contains(&server.read_log(), "this host");
}

#[test]
fn clock_outside_layout_range_fails_until_corrected() {
    let store = create_shared_pool();
    let server = Server::with_store(&store)
        .with_clock_offset(0)
        .start_with_extension();
    let mut session = server.connect();
    for offset_ms in [-20 * YEAR_MS, 100 * YEAR_MS] {
        let previous_id = session.generate_id();
        server.set_clock_offset(offset_ms);
        session.assert_error(SELECT_NEXT_ID, "55S03", &["Correct the clock"]);
        server.set_clock_offset(0);
        server.wait_for_status("state = 'ready'");
        assert_increasing(&[previous_id, session.generate_id()]);
        assert_in_range(measure_clock_lead_ms(&server), ..10 * SECOND_MS);
    }
}

#[test]
fn sustained_load_obeys_max_lead_and_statement_timeout() {
    let server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.layout", "sequence=2")
        .with_setting("snowflake.max_lead", "200ms")
        .start_with_extension();
    let mut session = server.connect();
    let max_lead_ms = session.query_i64(
        "SELECT ceil(1000 * extract(epoch FROM
                    max(snowflake_timestamp(snowflake_next()) - clock_timestamp())))
         FROM generate_series(1, 6000)",
    );
    assert_in_range(max_lead_ms, ..=210);
    session.execute("SET statement_timeout = '100ms'");
    session.assert_error("SELECT snowflake_next_batch(10000000)", "57014", &[]);
}
