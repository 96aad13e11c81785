//! A server whose store is one of its own databases.

use harness::{LoadGenerator, PostgresStore, Server, assert_unique, run_in_parallel};

use super::format_multi_host_address;
use crate::cluster::promote_standby;
use crate::support::{CONFIRM_IDENTITY, SELECT_NEXT_ID};

/// Returns a stopped server.
fn build_own_store(is_preloaded: bool) -> Server {
    let server = PostgresStore::default()
        .server
        .with_preloading(is_preloaded);
    let address = server.get_store_address();
    server.with_store_address(address)
}

#[test]
fn server_starts_and_stops_without_waiting_on_itself() {
    run_in_parallel([true, false], |is_preloaded| {
        let server = build_own_store(is_preloaded);
        let socket_directory = server.directory.get_root().display().to_string();
        let address = format!("{} host={socket_directory}", server.get_store_address());
        let mut server = server
            .with_setting("unix_socket_directories", socket_directory)
            .with_store_address(address)
            // A start or a shutdown that waits for this timeout does not complete.
            .with_setting("snowflake.session_timeout", "10min")
            .start_with_extension();
        let mut ids = vec![server.generate_id()];
        for stop_server in [Server::stop_smart, Server::stop, Server::kill] {
            server.wait_for_status("store_connected");
            stop_server(&mut server);
            server.start();
            ids.push(server.generate_id());
        }
        server.wait_for_status("state = 'ready' AND mode = 'postgres' AND claims = 0");
        harness::assert_increasing(&ids);
    });
}

#[test]
fn promoted_standby_becomes_store_with_no_failed_call() {
    let mut primary = build_own_store(true).start_with_extension();
    let primary_load = LoadGenerator::start(&primary);
    let standby = primary.clone_with_basebackup(&["-R"]);
    let address = format_multi_host_address(&[&standby, &primary]);
    let standby = standby.with_store_address(address).start_with_extension();
    let standby_load = LoadGenerator::start(&standby);
    let primary_ids = primary_load.finish();
    primary.kill();
    standby.wait_for_status("NOT store_connected");
    promote_standby(&standby);
    standby.wait_for_status("state = 'ready' AND store_connected AND claims = 1");
    assert_unique([primary_ids, standby_load.finish()]);
}

#[test]
fn clone_that_reaches_its_own_copy_of_store_refuses_until_confirmed() {
    run_in_parallel([true, false], |is_preloaded| {
        let mut source = build_own_store(is_preloaded)
            .with_setting("snowflake.session_timeout", "1500ms")
            .start_with_extension();
        let load = LoadGenerator::start(&source);
        // On another host, the same setting with "localhost" would have this effect.
        let clone = source.clone_with_basebackup(&[]);
        let address = clone.get_store_address();
        let mut clone = clone.with_store_address(address).start_with_extension();
        for _ in 0..2 {
            let substrings = ["snowflake_confirm_identity()"];
            clone
                .connect()
                .assert_error(SELECT_NEXT_ID, "55S06", &substrings);
            clone.restart();
        }
        let source_ids = load.finish();
        source.stop();
        clone.wait_for_status("last_error LIKE '%not confirmed%'");
        clone.connect().execute(CONFIRM_IDENTITY);
        assert_unique([source_ids, LoadGenerator::start(&clone).finish()]);
    });
}
