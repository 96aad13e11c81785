//! Servers that reach the wrong pool, a store that has lost data, and two holders of one token.

use harness::{
    LoadGenerator, Proxy, ProxyMode, Server, Signal, StoreServer, ZooKeeper, assert_unique,
    create_shared_pool, decode_worker_id, run_in_parallel, sleep_ms,
};

use super::{
    HIGH_WATER_MARK_DELAY_MS, SINGLE_WORKER_LAYOUT, build_server_with_short_session_timeout,
};
use crate::support::{CONFIRM_IDENTITY, SELECT_NEXT_ID};

/// With two worker ids, a wrong choice is never missed by chance.
const TWO_WORKER_LAYOUT: &str = "datacenter=9,worker=1";

#[test]
fn standby_with_wrong_store_refuses_until_confirmed() {
    let primary = Server::with_store(create_shared_pool())
        .with_setting("snowflake.layout", TWO_WORKER_LAYOUT)
        .start_with_extension();
    let primary_worker_id = decode_worker_id(primary.generate_id());
    let pool_id = primary.get_status("pool_id");
    let other_store = create_shared_pool();
    let other_server = Server::with_store(&other_store)
        .with_setting("snowflake.layout", TWO_WORKER_LAYOUT)
        .with_setting("snowflake.datacenter_id", 1)
        .start_with_extension();
    other_server.generate_id();
    let other_pool_id = other_server.get_status("pool_id");

    for (address, stored_pool) in [
        (create_shared_pool(), "no pool"),
        (other_store, &other_pool_id),
    ] {
        let mut standby = primary
            .clone_with_basebackup(&["-R"])
            .with_store_address(address)
            .start_with_extension();
        let substrings = [&pool_id, stored_pool, "snowflake_confirm_identity()"];
        standby
            .connect()
            .assert_error(SELECT_NEXT_ID, "55S06", &substrings);
        standby.restart();
        standby
            .connect()
            .assert_error(SELECT_NEXT_ID, "55S06", &substrings);

        standby.connect().execute(CONFIRM_IDENTITY);
        assert_ne!(decode_worker_id(standby.generate_id()), primary_worker_id);
        assert_ne!(standby.get_status("pool_id"), pool_id);
        standby.restart();
        standby.generate_id();
    }
}

#[test]
fn disabled_identity_check_joins_other_pool() {
    let mut source = Server::with_store(create_shared_pool()).start_with_extension();
    source.generate_id();
    let pool_id = source.get_status("pool_id");
    source.stop();
    let clone = source
        .clone_with_cp()
        .with_store_address(create_shared_pool())
        .with_setting("snowflake.check_identity", "off")
        .start_with_extension();
    clone.generate_id();
    assert_ne!(clone.get_status("pool_id"), pool_id);
}

#[test]
fn holder_keeps_lease_but_does_not_renew_in_other_pool() {
    let store = create_shared_pool();
    let mut server = Server::with_store(&store).start_with_extension();
    let load = LoadGenerator::start(&server);
    let pool_id = server.get_status("pool_id");
    let mut editor = store.connect();
    let slot_name = format!("slot-0-{}", server.get_status("worker_id"));
    editor.set_data("pool", "format=1\npool_id=00000000000000aa\n");
    let slot_node = editor.get_data(&slot_name);
    // A changed lease makes the server renew at once.
    server.set_setting("snowflake.lease", "2h");
    server.reload();
    server.wait_for_status(&format!(
        "state = 'degraded' AND last_error LIKE '%{pool_id}%00000000000000aa%'"
    ));
    load.wait_for_progress();
    assert_eq!(editor.get_data(&slot_name), slot_node);

    server.connect().execute(CONFIRM_IDENTITY);
    assert_eq!(server.get_status("claims, pool_id"), "2|00000000000000aa");
    assert_unique([load.finish()]);
}

#[test]
fn standby_of_fixed_id_primary_never_claims_that_id() {
    let primary = Server::with_fixed_worker_id(0)
        .with_setting("snowflake.layout", TWO_WORKER_LAYOUT)
        .start_with_extension();
    let primary_load = LoadGenerator::start(&primary);
    let store = create_shared_pool();
    let start_standby = || {
        primary
            .clone_with_basebackup(&["-R"])
            .with_store_address(&store)
            .start_with_extension()
    };
    let standby = start_standby();
    let standby_load = LoadGenerator::start(&standby);
    start_standby()
        .connect()
        .assert_error(SELECT_NEXT_ID, "53S01", &["fixed worker id 0"]);
    assert_unique([standby_load.finish(), primary_load.finish()]);
}

/// The store restarts after `lose_data`. A new standby, which was waiting for its first claim,
/// reconnects before the primary, whose worker id is the only one.
fn check_standby_waits_for_holder(lose_data: impl Fn(&StoreServer)) {
    let mut store = StoreServer::start_standalone();
    let build_server = |address: &dyn std::fmt::Display| {
        Server::with_store(address)
            .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
            .with_setting("snowflake.session_timeout", "3s")
    };
    let mut first_server = build_server(&store).start_with_extension();
    first_server.generate_id();
    first_server.stop();
    store.kill();
    store.create_backup();
    store.start();

    let proxy = Proxy::start(store.get_address());
    let primary = build_server(&proxy).start_with_extension();
    let load = LoadGenerator::start(&primary);
    let pool_id = primary.get_status("pool_id");
    store.kill();
    let standby = primary
        .clone_with_basebackup(&["-R"])
        .with_store_address(&store)
        .start_with_extension();
    standby.wait_for_status("store_failures > 0");
    let worker_pid = primary.get_status("pid").parse().unwrap();
    harness::send_signal(worker_pid, Signal::SIGSTOP);
    lose_data(&store);
    store.start();
    standby.wait_for_status("store_connected");
    harness::send_signal(worker_pid, Signal::SIGCONT);

    standby.wait_for_status("claims > 0 OR last_error LIKE '%in use%'");
    standby.connect().assert_error(SELECT_NEXT_ID, "53S01", &[]);
    primary.wait_for_status("state = 'ready'");
    assert_eq!(
        primary.get_status("claims, pool_id"),
        format!("1|{pool_id}")
    );
    assert_unique([load.finish()]);
}

#[test]
fn new_standby_waits_for_holder_after_store_returns_empty() {
    check_standby_waits_for_holder(StoreServer::delete_data);
}

#[test]
fn new_standby_waits_for_holder_after_store_is_rolled_back() {
    check_standby_waits_for_holder(StoreServer::restore_backup);
}

#[test]
fn returning_holder_replaces_provisional_pool_id() {
    let store = create_shared_pool();
    let proxy = Proxy::start(&store);
    let holder = build_server_with_short_session_timeout(&proxy).start_with_extension();
    holder.generate_id();
    let pool_id = holder.get_status("pool_id");
    proxy.set_mode(ProxyMode::DropPackets);
    store.connect().delete_pool();
    let new_server = build_server_with_short_session_timeout(&store)
        .with_setting("snowflake.datacenter_id", 1)
        .start_with_extension();
    new_server.generate_id();
    assert_ne!(new_server.get_status("pool_id"), pool_id);
    proxy.set_mode(ProxyMode::Forward);
    for server in [&holder, &new_server] {
        server.wait_for_status(&format!(
            "state = 'ready' AND claims = 1 AND pool_id = '{pool_id}'"
        ));
    }
}

#[test]
fn rebooted_server_refuses_empty_store_until_holder_restores_pool() {
    let store = create_shared_pool();
    let mut servers = run_in_parallel(0..2, |_| {
        build_server_with_short_session_timeout(&store).start_with_extension()
    });
    for server in &mut servers {
        server.generate_id();
        server.kill();
    }
    store.connect().delete_pool();
    servers[0].simulate_reboot();
    servers[0].start();
    servers[0]
        .connect()
        .assert_error(SELECT_NEXT_ID, "55S06", &["no pool"]);
    servers[1].start();
    servers[1].wait_for_worker_pid();
    servers[0].wait_for_status("state = 'ready' AND claims = 1");
    assert_eq!(
        servers[0].get_status("pool_id"),
        servers[1].get_status("pool_id")
    );
}

#[test]
fn second_holder_of_token_stops_and_claims_other_worker_id() {
    let source = Server::with_store(create_shared_pool()).start_with_extension();
    let source_id = source.generate_id();
    let clone = source.clone_with_basebackup(&[]);
    clone.make_state_file_original();
    let clone = clone.start_with_extension();
    clone.wait_for_worker_pid();
    source.wait_for_log("another server renews this server's lease");
    let loads = run_in_parallel([&source, &clone], LoadGenerator::start);
    sleep_ms(HIGH_WATER_MARK_DELAY_MS);
    assert_unique(loads.into_iter().map(LoadGenerator::finish));
    assert_eq!(
        clone.get_status("claims, worker_id"),
        format!("0|{}", decode_worker_id(source_id))
    );
    assert_eq!(source.get_status("claims"), "2");
}

#[test]
fn standby_with_wrong_zookeeper_root_refuses() {
    let primary = Server::with_zookeeper(ZooKeeper::create_shared_chroot()).start_with_extension();
    primary.generate_id();
    let standby = primary
        .clone_with_basebackup(&["-R"])
        .with_setting("snowflake.zookeeper_root", "/snowflakes")
        .start_with_extension();
    standby
        .connect()
        .assert_error(SELECT_NEXT_ID, "55S06", &["no pool"]);
}
