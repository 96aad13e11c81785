//! IDs are not ahead of the clock after a start, a crash or a reboot, and a restart keeps the lease.

use harness::{
    Proxy, ProxyMode, Server, assert_increasing, create_shared_pool, decode_worker_id,
    is_preloading_default, run_in_parallel,
};

use super::{
    build_server_with_short_session_timeout, measure_clock_lead_ms, promote_standby,
    run_in_both_modes,
};
use crate::support::{
    HOUR_MS, SECOND_MS, SELECT_NEXT_ID, assert_contains, assert_in_range, assert_not_contains,
};

const MINUTE_MS: i64 = 60 * SECOND_MS;

#[test]
fn new_rows_are_visible_after_first_start_crash_and_reboot() {
    run_in_both_modes(|server| {
        let mut server = server.start_with_extension();
        server
            .connect()
            .execute("CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next())");
        let simulate_power_loss = |server: &mut Server| {
            server.kill();
            server.simulate_reboot();
        };
        for (row_count, stop_server) in (1..).zip([
            Server::kill,
            simulate_power_loss,
            Server::stop,
            Server::stop,
        ]) {
            let mut session = server.connect();
            session.execute("INSERT INTO t DEFAULT VALUES");
            session.assert_rows(
                "SELECT count(*) FROM t WHERE snowflake_between(id, now() - interval '1 day', now())",
                &row_count.to_string(),
            );
            stop_server(&mut server);
            server.start();
        }
    });
}

#[test]
fn first_start_after_earlier_failover_is_at_clock() {
    let mut primary = Server::with_fixed_worker_id(1).with_preloading(false);
    primary.start();
    let mut server = primary.clone_with_basebackup(&["--write-recovery-conf"]);
    server.start();
    promote_standby(&server);
    server.stop();
    let server = server
        .with_preloading(is_preloading_default())
        .start_with_extension();
    assert_in_range(measure_clock_lead_ms(&server), ..=0);
}

#[test]
fn fast_clock_without_calls_has_no_lasting_effect() {
    for offset_ms in [30 * MINUTE_MS, 365 * 24 * HOUR_MS] {
        for stop_server in [Server::stop, Server::kill] {
            run_in_both_modes(|server| {
                let mut server = server.with_clock_offset(offset_ms).start_with_extension();
                server.wait_for_status("state = 'ready' AND state_writes > 0");
                stop_server(&mut server);
                server.set_clock_offset(0);
                server.start();
                assert_in_range(measure_clock_lead_ms(&server), ..=0);
            });
        }
    }
}

#[test]
fn power_loss_in_mostly_reserved_pool_reports_lead() {
    let store = create_shared_pool();
    let start_server = || {
        let server = build_server_with_short_session_timeout(&store)
            .with_setting("snowflake.layout", "datacenter=8,worker=2");
        let mut server = server.start_with_extension();
        server.generate_id();
        // A restart takes the full lease.
        server.restart();
        server.wait_for_status("lease_remaining > '59 min' AND state_writes > 0");
        server
    };
    let mut servers = vec![start_server(), start_server()];
    assert_not_contains(&servers[0].read_log(), "are reserved");
    servers.push(start_server());
    servers[2].wait_for_log("3 of 4 worker ids");

    for server in &mut servers {
        server.kill();
        server.simulate_reboot();
    }
    run_in_parallel(&mut servers, Server::start);
    let mut ahead_count = 0;
    for server in &servers {
        server.wait_for_status("claims = 1");
        if measure_clock_lead_ms(server) > 0 {
            ahead_count += 1;
            server.wait_for_status("state = 'degraded' AND clock_lead > '50 min'");
            assert_contains(&server.get_status("last_error"), "still reserved");
        }
    }
    assert_eq!(ahead_count, 2);
}

#[test]
fn stopped_server_generates_in_outage_for_ten_minutes() {
    let proxy = Proxy::start(create_shared_pool());
    let mut server = build_server_with_short_session_timeout(&proxy)
        .with_setting("snowflake.wait_timeout", "100ms")
        .with_clock_offset(0)
        .start_with_extension();
    server.wait_for_status("state = 'ready'");
    let first_id = server.generate_id();
    server.restart();
    server.wait_for_status("lease_remaining > '59 min' AND claims = 0 AND renewals = 1");
    server.stop();

    proxy.set_mode(ProxyMode::DropPackets);
    server.set_clock_offset(8 * MINUTE_MS);
    server.start();
    let second_id = server.generate_id();
    assert_increasing(&[first_id, second_id]);
    assert_eq!(decode_worker_id(first_id), decode_worker_id(second_id));
}

#[test]
fn clock_step_past_lease_during_outage_is_error() {
    let proxy = Proxy::start(create_shared_pool());
    let server = build_server_with_short_session_timeout(&proxy)
        .with_setting("snowflake.wait_timeout", "100ms")
        .with_clock_offset(0)
        .start_with_extension();
    server.wait_for_status("state = 'ready'");
    proxy.set_mode(ProxyMode::DropPackets);
    server.wait_for_status("state = 'degraded'");
    server.set_clock_offset(2 * HOUR_MS);
    server.connect().assert_error(SELECT_NEXT_ID, "58S01", &[]);
    server.set_clock_offset(0);
    let _ = harness::wait_for_value(
        "an ID",
        || server.connect().try_query(SELECT_NEXT_ID),
        Result::is_ok,
    );
    assert_in_range(measure_clock_lead_ms(&server), ..=0);
}
