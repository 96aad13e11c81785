//! A store that is unreachable or has lost data.

use harness::{
    LoadGenerator, Proxy, ProxyMode, Server, StoreServer, ZooKeeper, assert_unique,
    create_shared_pool, decode_worker_id, get_major_version, run_in_parallel, sleep_ms,
    wait_for_value,
};

use super::{SINGLE_WORKER_LAYOUT, build_server_with_short_session_timeout};
use crate::support::{SELECT_NEXT_ID, assert_not_contains};

#[test]
fn outage_within_lease_causes_no_errors_across_restarts() {
    let mut store = StoreServer::start_standalone();
    let mut server = build_server_with_short_session_timeout(&store).start_with_extension();
    let load = LoadGenerator::start(&server);
    store.kill();
    server.wait_for_status("state = 'degraded' AND NOT store_connected");
    server.wait_for_status("store_failures >= 5");
    let warning_count = server.read_log().matches("58S01 WARNING").count();
    assert_eq!(
        warning_count, 1,
        "the warning must be logged once for each outage"
    );
    server.restart();
    load.wait_for_progress();
    server.kill();
    server.start();
    load.wait_for_progress();
    store.start();
    server.wait_for_status("state = 'ready' AND store_connected AND claims = 0");
    assert_unique([load.finish()]);
}

#[test]
fn expired_lease_fails_calls_until_store_returns() {
    let mut store = StoreServer::start_standalone();
    let server = build_server_with_short_session_timeout(&store)
        .with_setting("snowflake.lease", "2s")
        .with_setting("snowflake.wait_timeout", "2s")
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    store.kill();
    server.wait_for_status("state = 'blocked' AND failed_calls > 0");
    // wait_timeout applies once for each outage, so later calls fail without waiting.
    let wait_count = server.get_status("waits");
    let port = store.get_address().get_port().to_string();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S01", &[&port, "HINT"]);
    assert_eq!(server.get_status("waits"), wait_count);

    store.start();
    load.wait_for_progress();
    let result = load.stop();
    for error in &result.errors {
        error.assert_matches("58S01", &[]);
    }
    assert_eq!(result.order_violations.first(), None);
    assert_unique([result.ids]);
}

#[test]
fn first_call_waits_for_store_and_is_cancelable() {
    let mut store = StoreServer::default();
    let server = Server::with_store(&store)
        .with_setting("snowflake.wait_timeout", "10min")
        .start_with_extension();
    let mut calling_session = server.connect();
    let mut monitoring_session = server.connect();
    let call_with_timeout = "SET statement_timeout = 200; SELECT snowflake_next()";
    calling_session.assert_error(call_with_timeout, "57014", &[]);

    // Extensions can name their wait events from PostgreSQL 17 on.
    let wait_event = if get_major_version() >= 17 {
        "SnowflakeWorker"
    } else {
        "Extension"
    };
    // Evaluates `expression` for each waiting backend until the result is `expected`.
    let mut wait_for_waiting_backend = |expression: &str, expected: &str| {
        let sql = format!(
            "SELECT {expression} FROM pg_stat_activity
                     WHERE wait_event = '{wait_event}' AND backend_type = 'client backend'"
        );
        wait_for_value(
            &sql,
            || monitoring_session.query_text(&sql),
            |rows| rows == expected,
        );
    };
    std::thread::scope(|scope| {
        scope.spawn(|| calling_session.assert_error(SELECT_NEXT_ID, "57014", &["user request"]));
        wait_for_waiting_backend("pg_cancel_backend(pid)", "t");
    });
    std::thread::scope(|scope| {
        scope.spawn(|| calling_session.generate_id());
        wait_for_waiting_backend("count(*)", "1");
        store.start();
    });
}

#[test]
fn connection_error_shows_hosts_only_to_pg_monitor() {
    let stopped_store = StoreServer::default();
    let server = Server::with_store(&stopped_store)
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    server.wait_for_status("state = 'blocked'");
    let mut session = server.connect();
    let host = "127.0.0.1";
    session.assert_error(SELECT_NEXT_ID, "58S01", &[host, "refused"]);
    session.assert_error("TABLE snowflake_workers", "58S01", &[host]);

    session.execute("CREATE ROLE app; SET ROLE app");
    let error = session.try_query(SELECT_NEXT_ID).unwrap_err();
    error.assert_matches("58S01", &["pg_monitor"]);
    assert_not_contains(&error.text, host);
    assert_not_contains(&session.query_text("TABLE snowflake_status"), host);
}

#[test]
fn leader_failure_causes_no_client_errors() {
    let mut ensemble = ZooKeeper::start_ensemble();
    let hosts: Vec<String> = ensemble.iter().map(ToString::to_string).collect();
    let servers = run_in_parallel(0..2, |_| {
        Server::with_store(hosts.join(","))
            .with_setting("snowflake.lease", "15s")
            .start_with_extension()
    });
    let loads = run_in_parallel(&servers, LoadGenerator::start);
    let leader = ensemble
        .iter_mut()
        .find(|member| member.query_role().as_deref() == Some("leader"));
    leader.unwrap().kill();
    run_in_parallel(&servers, |server| {
        let renewal_count = server.get_status("renewals");
        server.wait_for_status(&format!("state = 'ready' AND renewals > {renewal_count}"));
    });
    assert_unique(loads.into_iter().map(LoadGenerator::finish));
}

#[test]
fn deleted_nodes_are_recreated_with_same_worker_id() {
    let mut store = StoreServer::start_standalone();
    // Only a renewal finds that the layout node or the pool node is missing.
    let server = build_server_with_short_session_timeout(&store)
        .with_setting("snowflake.lease", "15s")
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    let worker_id = decode_worker_id(server.generate_id());
    let expected_names = [
        "layout".into(),
        format!("live-0-{worker_id}"),
        "pool".into(),
        format!("slot-0-{worker_id}"),
    ];
    let wait_for_nodes = |store: &StoreServer| {
        let mut editor = store.get_address().connect();
        wait_for_value(
            &format!("the nodes {expected_names:?}"),
            || editor.list_nodes(),
            |names| *names == expected_names,
        );
    };
    for name in &expected_names {
        store.get_address().connect().delete_node(name);
        wait_for_nodes(&store);
    }
    store.get_address().connect().delete_pool();
    wait_for_nodes(&store);
    store.kill();
    store.delete_data();
    store.start();
    wait_for_nodes(&store);
    assert_eq!(server.get_status("claims"), "1");
    assert_unique([load.finish()]);
}

#[test]
fn server_stops_using_worker_id_claimed_after_node_deletion() {
    let store = create_shared_pool();
    let proxy = Proxy::start(&store);
    let first_server = build_server_with_short_session_timeout(&proxy)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    first_server.wait_for_status("state = 'ready'");
    first_server.generate_id();
    proxy.set_mode(ProxyMode::DropPackets);
    store.connect().delete_pool();
    let second_server = build_server_with_short_session_timeout(&store)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .start_with_extension();
    second_server.generate_id();
    proxy.set_mode(ProxyMode::Forward);
    first_server.wait_for_log("another server has");
    first_server.wait_for_status("state = 'blocked' AND last_error LIKE '%in use%'");
    first_server
        .connect()
        .assert_error(SELECT_NEXT_ID, "53S01", &[]);
}

#[test]
fn shutdown_during_partition_completes_and_keeps_lease() {
    let proxy = Proxy::start(create_shared_pool());
    // The client's timeouts derive from session_timeout. With this value, a shutdown that waits for
    // the store does not complete, and `Server::stop` fails.
    let mut server = Server::with_store(&proxy)
        .with_setting("snowflake.session_timeout", "10min")
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    proxy.set_mode(ProxyMode::DropPackets);
    // The first shutdown has an established session. The second has a pending connection attempt.
    for _ in 0..2 {
        server.restart();
        load.wait_for_progress();
        sleep_ms(300);
    }
    assert_unique([load.finish()]);
}
