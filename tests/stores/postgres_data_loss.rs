//! A PostgreSQL store that loses acknowledged writes, just before a new server starts.

use harness::{
    LoadGenerator, PostgresStore, Server, Signal, assert_unique, run_checked, send_signal,
};

use super::format_multi_host_address;
use crate::cluster::{SINGLE_WORKER_LAYOUT, promote_standby};
use crate::support::SELECT_NEXT_ID;

fn start_server(address: &str) -> Server {
    Server::with_store(address)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .start_with_extension()
}

/// Leaves a pool in which the only worker id is free.
fn create_pool(store: &PostgresStore) {
    let mut server = start_server(&store.to_string());
    server.generate_id();
    server.stop();
}

/// `lose_claim` makes the store forget the holder's claim. A new server, which has seen no outage
/// and has no state file, reaches the store before the holder does.
fn check_new_server_waits_for_holder(address: &str, lose_claim: impl FnOnce()) {
    let holder = start_server(address);
    let load = LoadGenerator::start(&holder);
    let new_server = Server::with_store(address).with_preloading(true);
    let worker_pid = holder.wait_for_worker_pid();
    send_signal(worker_pid, Signal::SIGSTOP);
    lose_claim();
    let new_server = new_server
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .start_with_extension();
    new_server.wait_for_status("store_connected AND (claims > 0 OR last_error IS NOT NULL)");
    send_signal(worker_pid, Signal::SIGCONT);

    new_server.wait_for_status("claims > 0 OR last_error LIKE '%in use%'");
    new_server
        .connect()
        .assert_error(SELECT_NEXT_ID, "53S01", &[]);
    holder.wait_for_log("the store lost the reservation");
    holder.wait_for_status("state = 'ready' AND claims = 1");
    assert_unique([load.finish()]);
}

#[test]
fn failover_to_lagging_standby_causes_no_duplicate() {
    let mut store = PostgresStore::start_standalone();
    create_pool(&store);
    let mut standby = store.server.clone_with_basebackup(&["-R"]);
    let address = format_multi_host_address(&[&store.server, &standby]);
    check_new_server_waits_for_holder(&address, || {
        store.server.kill();
        standby.start();
        promote_standby(&standby);
    });
}

#[test]
fn restored_dump_causes_no_duplicate() {
    let store = PostgresStore::start_standalone();
    create_pool(&store);
    let mut pg_dump = store.server.build_command("pg_dump");
    let dump = run_checked(pg_dump.args(["--clean", "ids"]));
    check_new_server_waits_for_holder(&store.to_string(), || {
        store.server.run_psql("ids", &dump);
    });
}

#[test]
fn restored_copy_of_stopped_store_causes_no_duplicate() {
    let mut store = PostgresStore::start_standalone();
    create_pool(&store);
    store.server.stop();
    let mut copy = store.server.clone_with_cp();
    store.server.start();
    let address = format_multi_host_address(&[&store.server, &copy]);
    check_new_server_waits_for_holder(&address, || {
        store.server.kill();
        copy.start();
    });
}
