//! How servers claim and release worker ids.

use std::collections::BTreeSet;

use harness::{
    LoadGenerator, Proxy, ProxyMode, Server, assert_increasing, assert_unique, create_shared_pool,
    decode_worker_id, get_store_kind, read_unix_ms, run_in_parallel, wait_for_value,
};

use super::{SINGLE_WORKER_LAYOUT, build_server_with_short_session_timeout, measure_clock_lead_ms};
use crate::support::{SECOND_MS, SELECT_NEXT_ID, assert_contains, assert_in_range};

fn collect_worker_ids(servers: &[Server]) -> BTreeSet<i64> {
    servers
        .iter()
        .map(|server| decode_worker_id(server.generate_id()))
        .collect()
}

#[test]
fn concurrent_clients_get_unique_increasing_ids() {
    let store = create_shared_pool();
    let servers = run_in_parallel(0..3, |_| Server::with_store(&store).start_with_extension());
    assert_eq!(collect_worker_ids(&servers).len(), 3);
    let sessions: Vec<_> = servers
        .iter()
        .cycle()
        .take(150)
        .map(Server::connect)
        .collect();
    let id_lists = run_in_parallel(sessions, |mut session| {
        let query = "SELECT array_agg(snowflake_next()) FROM generate_series(1, 1000)";
        let statement_ids: Vec<_> = (0..67).map(|_| session.query_ids(query).unwrap()).collect();
        let ids = statement_ids.concat();
        assert_increasing(&ids);
        ids
    });
    let id_count: usize = id_lists.iter().map(Vec::len).sum();
    assert_in_range(id_count, 10_000_000..);
    assert_unique(id_lists);
}

#[test]
fn restart_keeps_worker_id_and_order() {
    let store = create_shared_pool();
    let mut server = Server::with_store(&store).start_with_extension();
    let load = LoadGenerator::start(&server);
    for _ in 0..3 {
        server.restart();
        load.wait_for_progress();
    }
    let worker_ids: BTreeSet<i64> = load.finish().into_iter().map(decode_worker_id).collect();
    assert_eq!(worker_ids.len(), 1, "{worker_ids:?}");
    assert_in_range(measure_clock_lead_ms(&server), ..SECOND_MS);
}

#[test]
fn released_worker_id_is_reused_without_clock_lead() {
    let store = create_shared_pool();
    let start_server = || {
        Server::with_store(&store)
            .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
            .start_with_extension()
    };
    let mut first_server = start_server();
    let first_ids = LoadGenerator::start(&first_server).finish();
    first_server.stop();
    let second_server = start_server();
    assert_unique([first_ids, LoadGenerator::start(&second_server).finish()]);
    assert_in_range(measure_clock_lead_ms(&second_server), ..SECOND_MS);
}

#[test]
fn datacenters_have_separate_worker_id_pools() {
    let store = create_shared_pool();
    let servers = run_in_parallel([3, 900], |datacenter_id| {
        Server::with_store(&store)
            .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
            .with_setting("snowflake.datacenter_id", datacenter_id)
            .start_with_extension()
    });
    assert_unique(run_in_parallel(&servers, |server| {
        LoadGenerator::start(server).finish()
    }));
    servers[0].connect().assert_rows(
        "SELECT datacenter_id, worker_id, live FROM snowflake_workers",
        "3|0|t\n900|0|t",
    );
}

#[test]
fn full_pool_blocks_new_server_until_release() {
    let store = create_shared_pool();
    let build_small_server = || {
        Server::with_store(&store)
            .with_setting("snowflake.session_timeout", "60s")
            .with_setting("shared_buffers", "1MB")
            .with_setting("max_connections", 10)
    };
    // All data directories are copied first, so that the claims are concurrent.
    let stopped_servers: Vec<Server> = (0..32).map(|_| build_small_server()).collect();
    let mut servers = run_in_parallel(stopped_servers, Server::start_with_extension);
    assert_eq!(collect_worker_ids(&servers), (0..32).collect());

    let extra_server = build_small_server()
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    extra_server.wait_for_status("state = 'blocked' AND store_connected");
    extra_server
        .connect()
        .assert_error(SELECT_NEXT_ID, "53S01", &["32", "snowflake_workers"]);
    let released_worker_id = decode_worker_id(servers[7].generate_id());
    servers[7].stop();
    extra_server.wait_for_status("state = 'ready'");
    assert_eq!(
        decode_worker_id(extra_server.generate_id()),
        released_worker_id
    );
}

#[test]
fn repeated_redeploys_do_not_exhaust_worker_ids() {
    const THREAD_COUNT: u32 = 4;
    const REDEPLOYS_PER_THREAD: u32 = 25;
    let store = create_shared_pool();
    let redeploy_server = |redeploy_number: u32| {
        let mut server = build_server_with_short_session_timeout(&store).start_with_extension();
        let ids = server
            .connect()
            .query_ids("SELECT snowflake_next_batch(5000)")
            .unwrap();
        if redeploy_number.is_multiple_of(2) {
            server.kill();
        } else {
            server.stop();
        }
        ids
    };
    let id_lists_by_thread = run_in_parallel(0..THREAD_COUNT, |thread_index| {
        let first_number = thread_index * REDEPLOYS_PER_THREAD;
        (first_number..first_number + REDEPLOYS_PER_THREAD)
            .map(redeploy_server)
            .collect::<Vec<_>>()
    });
    assert_unique(id_lists_by_thread.into_iter().flatten());
}

#[test]
fn claim_with_lost_reply_takes_one_worker_id() {
    let proxy = Proxy::start(create_shared_pool());
    proxy.set_mode(ProxyMode::DropNextWriteReply);
    let server = Server::with_store(&proxy).start_with_extension();
    let worker_id = decode_worker_id(server.generate_id());
    assert_eq!(proxy.get_mode(), ProxyMode::Forward, "no reply was dropped");
    let mut session = server.connect();
    wait_for_value(
        "exactly one live worker id",
        || session.query_text("SELECT worker_id, live FROM snowflake_workers"),
        |rows| *rows == format!("{worker_id}|t"),
    );
}

#[test]
fn views_show_lease_and_worker_id_holders() {
    let store = create_shared_pool();
    let [local_server, mut remote_server] = ["local", "remote"].map(|name| {
        Server::with_store(&store)
            .with_setting("cluster_name", name)
            .start_with_extension()
    });
    let local_id = decode_worker_id(local_server.generate_id());
    let remote_id = decode_worker_id(remote_server.generate_id());
    let mode = get_store_kind().get_mode();
    local_server.wait_for_status(&format!(
        "state = 'ready' AND mode = '{mode}' AND store_connected AND worker_id = {local_id}
         AND lease_remaining > '0' AND clock_lead < '1s' AND last_error IS NULL AND claims = 1"
    ));

    let mut session = local_server.connect();
    let remote_row = format!("FROM snowflake_workers WHERE worker_id = {remote_id}");
    let select_holder = format!(
        "SELECT live, quote_nullable(regexp_replace(holder, ' .*:', ' HOST:')) {remote_row}"
    );
    let select_reserved_until =
        format!("SELECT (extract(epoch FROM reserved_until) * 1000)::int8 {remote_row}");
    session.assert_rows(
        &select_holder,
        &format!("t|'remote HOST:{}'", remote_server.port),
    );
    assert_in_range(
        session.query_i64(&select_reserved_until),
        read_unix_ms() + 1..,
    );
    remote_server.stop();
    session.assert_rows(&select_holder, "f|NULL");
    assert_in_range(
        session.query_i64(&select_reserved_until),
        read_unix_ms() + 1..=read_unix_ms() + 600 * SECOND_MS,
    );

    let node = store.connect().get_data(&format!("slot-0-{local_id}"));
    assert!(node.starts_with("format=1\nnonce="), "{node}");
    assert_contains(&node, "reserved_until=20");
    assert_eq!(
        local_server
            .read_log()
            .matches("snowflake is ready")
            .count(),
        1
    );
}
