//! Processes that are killed or suspended.

use harness::{
    LoadGenerator, Proxy, ProxyMode, Server, Signal, StoreServer, assert_increasing, assert_unique,
    create_shared_pool, decode_unix_ms, send_signal, sleep_ms, wait_for_value,
};

use super::{
    HIGH_WATER_MARK_DELAY_MS, SINGLE_WORKER_LAYOUT, build_server_with_short_session_timeout,
    measure_clock_lead_ms, run_in_both_modes,
};
use crate::support::{SECOND_MS, SELECT_NEXT_ID, assert_contains, assert_in_range};

#[test]
fn killed_backend_worker_or_server_repeats_no_id() {
    run_in_both_modes(|server| {
        let mut server = server.with_clock_offset(0).start_with_extension();
        let load = LoadGenerator::start(&server);
        // The clock lags further at each restart, so only the state file preserves the order.
        for (is_backend, signal, offset_ms) in [
            (true, Signal::SIGKILL, -10 * SECOND_MS),
            (false, Signal::SIGKILL, -20 * SECOND_MS),
            (false, Signal::SIGTERM, -30 * SECOND_MS),
        ] {
            let worker_pid = server.wait_for_worker_pid();
            let mut session = server.connect();
            let backend_pid = session.query_i64("SELECT pg_backend_pid()") as i32;
            server.set_clock_offset(offset_ms);
            server.inject_process_exit(if is_backend { backend_pid } else { worker_pid }, signal);
            let select_new_pid =
                format!("SELECT pid FROM snowflake_status WHERE pid <> {worker_pid}");
            let _ = wait_for_value(
                "a new background worker",
                || server.connect().try_query(&select_new_pid),
                |result| result.as_ref().is_ok_and(|pid| !pid.is_empty()),
            );
            load.wait_for_progress();
        }
        server.kill();
        server.set_clock_offset(-60 * SECOND_MS);
        server.start();
        assert_unique([load.finish()]);
    });
}

#[test]
fn restart_with_lagging_clock_keeps_order_during_outage() {
    let mut store = StoreServer::start_standalone();
    let mut server = Server::with_store(&store)
        .with_clock_offset(0)
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    // The store is up for the first restart only.
    for (round, stop_server) in (1..).zip([Server::stop, Server::stop, Server::kill]) {
        stop_server(&mut server);
        server.set_clock_offset(round * -20 * SECOND_MS);
        server.start();
        load.wait_for_progress();
        store.kill();
        server.wait_for_status("last_error LIKE 'could not connect%'");
    }
    assert_unique([load.finish()]);
}

#[test]
fn crash_loop_causes_no_clock_lead() {
    run_in_both_modes(|server| {
        let mut server = server.start_with_extension();
        let mut previous_id = 0;
        for _ in 0..6 {
            let id = server.generate_id();
            assert_increasing(&[previous_id, id]);
            assert_in_range(measure_clock_lead_ms(&server), ..=0);
            previous_id = id;
            server.kill();
            server.start();
        }
    });
}

/// Calls `inject_fault` to expire the first server's session. A second server, whose clock lags,
/// then claims the same worker id, and both generate IDs.
fn check_reassignment(inject_fault: impl FnOnce(&Server, &Proxy)) {
    const CLOCK_LAG_MS: i64 = 3 * SECOND_MS;
    let store = create_shared_pool();
    let proxy = Proxy::start(&store);
    let first_server = build_server_with_short_session_timeout(&proxy)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .start_with_extension();
    let first_load = LoadGenerator::start(&first_server);
    // The second server's clock will read a time at which the first server generated IDs.
    sleep_ms(CLOCK_LAG_MS as u64);
    inject_fault(&first_server, &proxy);

    let second_server = build_server_with_short_session_timeout(&store)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .with_clock_offset(-CLOCK_LAG_MS)
        .start_with_extension();
    second_server.wait_for_status("claims = 1");
    let second_load = LoadGenerator::start(&second_server);
    first_server.signal_all_processes(Signal::SIGCONT);
    first_load.wait_for_progress();
    proxy.set_mode(ProxyMode::Forward);
    first_server.wait_for_status("state = 'degraded' AND last_error LIKE '%in use%'");

    let first_ids = first_load.finish();
    let second_ids = second_load.finish();
    let first_max_ms = decode_unix_ms(*first_ids.iter().max().unwrap());
    let second_min_ms = decode_unix_ms(*second_ids.iter().min().unwrap());
    assert_in_range(first_max_ms, ..second_min_ms);
    assert_unique([first_ids, second_ids]);
    assert_contains(&second_server.read_log(), "still reserved");
}

#[test]
fn worker_id_reassigned_during_suspension_has_disjoint_ranges() {
    check_reassignment(|server, _| server.signal_all_processes(Signal::SIGSTOP));
}

#[test]
fn worker_id_reassigned_during_partition_has_disjoint_ranges() {
    check_reassignment(|_, proxy| proxy.set_mode(ProxyMode::DropPackets));
}

#[test]
fn suspended_worker_stops_generation_at_high_water_mark() {
    let server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.max_lead", 0)
        .with_setting("snowflake.wait_timeout", "1s")
        .start_with_extension();
    let mut session = server.connect();
    session.generate_id();
    let worker_pid = server.wait_for_worker_pid();
    send_signal(worker_pid, Signal::SIGSTOP);
    sleep_ms(HIGH_WATER_MARK_DELAY_MS);
    session.assert_error(SELECT_NEXT_ID, "58S06", &[&worker_pid.to_string()]);
    send_signal(worker_pid, Signal::SIGCONT);
    let _ = wait_for_value("an ID", || session.try_query(SELECT_NEXT_ID), Result::is_ok);
}
