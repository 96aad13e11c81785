//! Invalid settings, connect strings, and settings that change at a reload or restart.

use harness::{
    LoadGenerator, Proxy, ProxyMode, Server, ZooKeeper, assert_increasing, assert_unique,
    decode_worker_id, run_in_parallel,
};

use crate::support::{CONFIRM_IDENTITY, SELECT_NEXT_ID};

/// Returns a host name whose lookup fails without a DNS query: its label exceeds 63 bytes.
fn build_unresolvable_host() -> String {
    format!("{}.invalid", "x".repeat(64))
}

#[test]
fn invalid_settings_fail_calls_but_not_startup() {
    let stopped_zookeeper = ZooKeeper::default();
    let mode_settings = ["snowflake.zookeeper", "snowflake.worker_id"];
    let build_fixed_server =
        |name: &str, value: &str| Server::with_fixed_worker_id(1).with_setting(name, value);
    let cases = [
        (Server::default(), "F0S01", mode_settings),
        (
            build_fixed_server("snowflake.zookeeper", &stopped_zookeeper.to_string()),
            "F0S02",
            mode_settings,
        ),
        (
            build_fixed_server("snowflake.worker_id", "32"),
            "F0S03",
            ["worker_id", "0 to 31"],
        ),
        (
            build_fixed_server("snowflake.datacenter_id", "one"),
            "F0S03",
            ["datacenter_id", "\"one\""],
        ),
        (
            Server::with_zookeeper("127.0.0.1:%s"),
            "F0S03",
            ["port", "host 1"],
        ),
        (
            build_fixed_server("max_worker_processes", "0"),
            "58S06",
            ["background worker", "max_worker_processes"],
        ),
    ];
    run_in_parallel(cases, |(server, sqlstate, substrings)| {
        let server = server
            .with_setting("snowflake.wait_timeout", "100ms")
            .start_with_extension();
        server
            .connect()
            .assert_error(SELECT_NEXT_ID, sqlstate, &substrings);
        assert_eq!(server.get_status("state"), "blocked");
    });
}

#[test]
fn connect_string_accepts_spacing_case_ipv6_and_chroot() {
    let zookeeper = ZooKeeper::start_standalone();
    let port = zookeeper.address.port;
    let stopped_zookeeper = ZooKeeper::default();
    let unresolvable_host = build_unresolvable_host();
    let node_client = zookeeper.address.connect();
    for (connect_string, root) in [
        (format!(" {zookeeper} , "), "/snowflake"),
        (format!("TCP://LocalHost:{port}/"), "/snowflake"),
        (format!("[::ffff:127.0.0.1]:{port}"), "/snowflake"),
        (
            format!("{unresolvable_host}, {stopped_zookeeper}, {zookeeper}/apps/db/"),
            "/apps/db/snowflake",
        ),
    ] {
        let server = Server::with_zookeeper(&connect_string).start_with_extension();
        let worker_id = decode_worker_id(server.generate_id());
        let live_node = node_client.get_data(&format!("{root}/live-0-{worker_id}"));
        assert_eq!(live_node.err(), None, "{connect_string}");
    }
}

#[test]
fn unresolvable_host_is_named_in_error() {
    let host = build_unresolvable_host();
    let server = Server::with_zookeeper(&host)
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    server.wait_for_status(&format!("last_error LIKE '%{host}:2181%'"));
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S01", &[&host]);
}

#[test]
fn reload_applies_new_hosts_and_chroot() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let proxy = Proxy::start(&zookeeper);
    let mut server = Server::default().start_with_extension();
    server.set_setting("snowflake.zookeeper", &proxy);
    server.reload();
    server.wait_for_status("state = 'ready'");
    let load = LoadGenerator::start(&server);

    proxy.set_mode(ProxyMode::DropPackets);
    server.set_setting("snowflake.zookeeper", &zookeeper);
    server.reload();
    server.wait_for_status("state = 'ready' AND renewals > 0 AND claims = 1");

    server.set_setting("snowflake.zookeeper", "127.0.0.1:invalid_port");
    server.reload();
    server.wait_for_log("F0S03 WARNING");

    let mut ids = load.finish();

    // Another chroot has another pool.
    server.set_setting("snowflake.zookeeper", format!("{zookeeper}/moved"));
    server.reload();
    server.wait_for_status("state = 'blocked' AND last_error LIKE '%no pool%'");
    server.connect().execute(CONFIRM_IDENTITY);
    ids.push(server.generate_id());
    assert!(
        zookeeper
            .connect()
            .get_data("/moved/snowflake/layout")
            .is_ok()
    );
    assert_unique([ids]);
}

#[test]
fn changed_lease_scope_discards_lease_and_keeps_order() {
    let connect_string = ZooKeeper::create_shared_chroot().to_string();
    let mut server = Server::with_zookeeper(&connect_string).start_with_extension();
    let mut ids = vec![server.generate_id()];
    let steps = [
        (
            &[("datacenter_id", "2")][..],
            "datacenter_id = 2 AND claims = 1",
        ),
        (&[("zookeeper_root", "other/")], "claims = 1"),
        (
            &[("zookeeper", ""), ("worker_id", "5")],
            "mode = 'fixed' AND worker_id = 5",
        ),
        (
            &[("zookeeper", &connect_string), ("worker_id", "-1")],
            "mode = 'zookeeper' AND claims = 1",
        ),
    ];
    for (settings, expected_status) in steps {
        server.kill();
        for (name, value) in settings {
            server.set_setting(&format!("snowflake.{name}"), value);
        }
        server.start();
        // Only the new root needs this.
        server.connect().execute(CONFIRM_IDENTITY);
        ids.push(server.generate_id());
        server.wait_for_status(expected_status);
    }
    assert_increasing(&ids);
}
