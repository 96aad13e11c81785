//! Requests to the PostgreSQL store under concurrency, unusual defaults, a pooler and faults.

use harness::{
    PgBouncer, PostgresStore, PostgresStoreAddress, Signal, get_major_version, run_in_parallel,
    wait_for_value,
};
use snowflake_core::error::ErrorKind;
use snowflake_core::layout::WorkerSlot;
use snowflake_core::record::NodeName::{Live, Pool, Slot};
use snowflake_core::store::NodeChange::{CreateEphemeral, Delete};
use snowflake_core::store::{ReadScope, StoreEvent, StoreRequest, StoreResponse};

use super::clients::{
    RealClient, TestClient, build_slot, create_node, get_node_text, list_node_names, update_node,
};
use super::conformance::wait_for_watch;
use crate::support::{assert_contains, assert_not_contains};

const SLOT: WorkerSlot = build_slot(0, 0);
const SCOPE: ReadScope = ReadScope::Slot(SLOT);

/// Sixteen clients create the tables at once. Each then increments three counters with one write, in
/// its own order of the nodes.
fn check_concurrent_increments(address: &PostgresStoreAddress) {
    let names = [Pool, Slot(SLOT), Slot(build_slot(1, 0))];
    run_in_parallel(0..16, |index| {
        let mut client = RealClient::new(address);
        client.claim(build_slot(2, index));
        client.write(&names.map(|name| create_node(name, "0")));
        let mut names = names;
        names.rotate_left(index as usize % 3);
        let mut increment_count = 0;
        while increment_count < 5 {
            let snapshot = client.read(ReadScope::Pool);
            let changes = names.map(|name| {
                let count: u32 = get_node_text(&snapshot, name).parse().unwrap();
                update_node(&snapshot, name, &(count + 1).to_string())
            });
            increment_count += u32::from(client.write(&changes).is_some());
        }
    });
    let snapshot = RealClient::new(address).read(ReadScope::Pool);
    assert_eq!(names.map(|name| get_node_text(&snapshot, name)), ["80"; 3]);
}

#[test]
fn concurrent_writes_lose_no_update_and_log_no_error() {
    let mut store = PostgresStore::default();
    for (name, value) in [
        ("default_transaction_isolation", "serializable"),
        ("search_path", ""),
    ] {
        store.server.set_setting(name, value);
    }
    // PostgreSQL 19 accepts only `on`.
    if get_major_version() < 19 {
        store
            .server
            .set_setting("standard_conforming_strings", "off");
    }
    store.server.start();
    check_concurrent_increments(&store.get_address());
    assert_not_contains(&store.server.read_log(), "ERROR");
}

#[test]
fn requests_work_through_pgbouncer_in_transaction_mode() {
    let pooler = PgBouncer::start(&PostgresStore::create_shared_database(), 3);
    check_concurrent_increments(&pooler.address);
}

#[test]
fn write_survives_crash_with_synchronous_commit_off() {
    let mut store = PostgresStore::default();
    store.server.set_setting("synchronous_commit", "off");
    // An asynchronous commit then stays in the WAL buffers, which the crash discards.
    store.server.set_setting("wal_writer_delay", "10s");
    store.server.start();
    let mut client = RealClient::new(&store);
    client.claim(SLOT);
    let writer_pid = store
        .server
        .connect()
        .query_i64("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");
    harness::send_signal(writer_pid as i32, Signal::SIGSTOP);
    let update = update_node(&client.read(SCOPE), Slot(SLOT), "durable");
    client.write(&[update]).unwrap();
    store.server.kill();
    let event = wait_for_value("an event", || client.poll_event(), Option::is_some);
    std::assert_matches!(event, Some(StoreEvent::Disconnected));
    store.server.start();
    assert_eq!(get_node_text(&client.read(SCOPE), Slot(SLOT)), "durable");

    // A client that did not see the outage learns of it once.
    let mut new_client = RealClient::new(&store);
    assert_contains(&new_client.read_error().detail, "has just been restarted");
    new_client.read(SCOPE);
}

#[test]
fn suspended_store_causes_timeout_and_expiry() {
    let store = PostgresStore::start_standalone();
    let [mut idle_client, mut writer] = [&store; 2].map(RealClient::new);
    idle_client.claim(SLOT);
    writer.read(SCOPE);
    store.server.signal_all_processes(Signal::SIGSTOP);
    let response = writer.execute(StoreRequest::Write(vec![create_node(Pool, "")]));
    std::assert_matches!(response, StoreResponse::Failed(error) if error.detail.contains("no response"));
    let event = wait_for_value("an event", || idle_client.poll_event(), Option::is_some);
    std::assert_matches!(event, Some(StoreEvent::Disconnected));
    let error = writer.read_error();
    assert_eq!(error.kind, ErrorKind::StoreUnreachable);
    assert_contains(&error.detail, "timeout expired");
    store.server.signal_all_processes(Signal::SIGCONT);
    assert_eq!(writer.read(SCOPE).get_node(Live(SLOT)), None);
}

#[test]
fn expired_session_neither_revives_nor_deletes_replaced_live_node() {
    let address = PostgresStore::create_shared_database();
    let [mut old_holder, mut new_holder] = [&address; 2].map(RealClient::new);
    let expire_live_nodes = || {
        address
            .connect()
            .execute("UPDATE snowflake_store.live_nodes SET expires_at = now() - interval '1s'");
    };
    old_holder.claim(SLOT);
    expire_live_nodes();
    wait_for_watch(&mut old_holder);
    assert_eq!(new_holder.read(SCOPE).get_node(Live(SLOT)), None);
    new_holder.write(&[CreateEphemeral(SLOT)]).unwrap();
    assert_eq!(old_holder.write(&[Delete(Live(SLOT))]), None);
    assert!(new_holder.read(SCOPE).nodes[&Live(SLOT)].is_owned_by_session);
}

#[test]
fn dropped_tables_are_created_again() {
    let address = PostgresStore::create_shared_database();
    let mut client = RealClient::new(&address);
    for sql in [
        "DROP SCHEMA snowflake_store CASCADE",
        "DROP TABLE snowflake_store.nodes, snowflake_store.live_nodes",
    ] {
        client.claim(SLOT);
        address.connect().execute(sql);
        wait_for_watch(&mut client);
        assert_eq!(client.write(&[create_node(Pool, "")]), None);
    }
    // The remaining table shows that the pool has lost its data.
    assert_eq!(client.read_error().kind, ErrorKind::StoreUnreachable);
    client.claim(SLOT);
}

#[test]
fn every_role_and_search_path_finds_one_pool_or_is_rejected() {
    let store = PostgresStore::start_standalone();
    store.server.create_role("second");
    store.server.create_role("third");
    let build_client = |role| RealClient::new(format!("{store} user={role}"));
    let assert_rejected = |role| {
        let error = build_client(role).read_error();
        assert_eq!(error.kind, ErrorKind::StoreRejected);
        assert_contains(&error.detail, "permission denied");
        assert_contains(&error.hint, "snowflake_store");
    };
    assert_rejected("second");

    // The owner of the schema needs no privilege on the database.
    let mut session = store.server.connect();
    session.execute("GRANT second TO snowflake; ALTER ROLE third SET search_path = other");
    let mut owner_session = store.get_address().connect();
    owner_session.execute("CREATE SCHEMA snowflake_store AUTHORIZATION second");
    build_client("second").claim(SLOT);
    assert_rejected("third");
    session.execute("GRANT second TO third");
    let snapshot = build_client("third").read(ReadScope::Pool);
    assert_contains(&list_node_names(&snapshot).join(" "), "slot-0-0");
}
