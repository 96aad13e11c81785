//! One suite for ZooKeeper, the PostgreSQL store and the simulation's model. The results of the
//! simulation apply to a store only if it behaves like the model.

use harness::{StoreKind, read_unix_ms, sleep_ms, wait_for_value};
use snowflake_core::layout::WorkerSlot;
use snowflake_core::record::NodeName::{self, Layout, Live, Pool, Slot};
use snowflake_core::record::decode_holder;
use snowflake_core::store::NodeChange::{CreateEphemeral, Delete};
use snowflake_core::store::{ReadScope, Snapshot, StoreEvent};

use super::clients::{
    HOLDER, RealClient, SESSION_TIMEOUT_MS, TestClient, TestPool, build_slot, create_node,
    get_node_text, list_node_names, update_node,
};
use crate::support::assert_in_range;

const SLOT: WorkerSlot = build_slot(1, 2);
const OTHER_SLOT: WorkerSlot = build_slot(1, 3);
const SCOPE: ReadScope = ReadScope::Slot(SLOT);

/// Defines three tests for each function.
macro_rules! run_against_each_store {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            use super::*;

            #[test]
            fn model() {
                $check(&TestPool::Model(Default::default()));
            }

            #[test]
            fn zookeeper() {
                $check(&TestPool::Real(StoreKind::ZooKeeper.create_shared_pool()));
            }

            #[test]
            fn postgres() {
                $check(&TestPool::Real(StoreKind::Postgres.create_shared_pool()));
            }
        }
    )*};
}

run_against_each_store!(
    read_returns_nodes_in_scope,
    write_applies_all_changes_or_none,
    write_reports_store_clock,
    live_node_lasts_as_long_as_session,
    watch_triggers_only_for_deleted_node_of_own_slot,
);

fn read_returns_nodes_in_scope(pool: &TestPool) {
    let mut client = pool.connect();
    assert_eq!(client.read(ReadScope::Pool).nodes.len(), 0);
    let text = "format=1\nquotes='\"\\$$\n";
    let changes = [create_node(Layout, text), create_node(Pool, "")];
    client.write(&changes).unwrap();
    for slot in [SLOT, build_slot(1, 20), build_slot(11, 2)] {
        client.claim(slot);
    }
    for (scope, expected) in [
        (SCOPE, "slot-1-2 live-1-2"),
        (ReadScope::Slot(OTHER_SLOT), ""),
        (ReadScope::Datacenter(11), "slot-11-2 live-11-2"),
        (
            ReadScope::Datacenter(1),
            "slot-1-2 slot-1-20 live-1-2 live-1-20",
        ),
        (
            ReadScope::Pool,
            "slot-1-2 slot-1-20 slot-11-2 live-1-2 live-1-20 live-11-2",
        ),
    ] {
        let snapshot = pool.create_client().read(scope);
        let names = list_node_names(&snapshot).join(" ");
        assert_eq!(names, format!("layout pool {expected}").trim());
        assert_eq!(get_node_text(&snapshot, Layout), text);
        assert!(!snapshot.is_own_store);
    }
}

fn write_applies_all_changes_or_none(pool: &TestPool) {
    assert_eq!(pool.create_client().write(&[create_node(Pool, "")]), None);
    let mut client = pool.connect();
    client.claim(SLOT);
    let old_snapshot = client.read(SCOPE);
    let update = update_node(&old_snapshot, Slot(SLOT), "renewed");
    client.write(std::slice::from_ref(&update)).unwrap();
    let snapshot = client.read(ReadScope::Pool);
    assert_eq!(get_node_text(&snapshot, Slot(SLOT)), "renewed");
    for failing_change in [
        update,
        create_node(Slot(SLOT), "duplicate"),
        CreateEphemeral(SLOT),
        Delete(Pool),
        Delete(Live(OTHER_SLOT)),
    ] {
        let changes = [create_node(Layout, ""), failing_change];
        assert_eq!(client.write(&changes), None, "{changes:?}");
        assert_eq!(client.read(ReadScope::Pool).nodes, snapshot.nodes);
    }
}

fn write_reports_store_clock(pool: &TestPool) {
    let mut client = pool.connect();
    let start_ms = read_unix_ms();
    let created_at = client.write(&[create_node(Pool, "first")]).unwrap();
    assert_in_range(created_at.0, start_ms..=read_unix_ms());
    sleep_ms(5);
    let update = update_node(&client.read(SCOPE), Pool, "second");
    let modified_at = client.write(&[update]).unwrap();
    assert_in_range(modified_at.0, created_at.0 + 5..=read_unix_ms());
    let node = &client.read(SCOPE).nodes[&Pool];
    assert_eq!(node.created_at, created_at);
    assert_eq!(node.modified_at, modified_at);
}

fn live_node_lasts_as_long_as_session(pool: &TestPool) {
    let [mut holder, mut crashed_holder] = [pool.connect(), pool.connect()];
    holder.claim(SLOT);
    crashed_holder.claim(OTHER_SLOT);
    for scope in [SCOPE, ReadScope::Datacenter(1), ReadScope::Pool] {
        assert!(holder.read(scope).nodes[&Live(SLOT)].is_owned_by_session);
        assert!(!crashed_holder.read(scope).nodes[&Live(SLOT)].is_owned_by_session);
    }
    drop(crashed_holder);
    let mut observer = pool.connect();
    wait_for_value(
        "the expiry of one live node",
        || list_node_names(&observer.read(ReadScope::Datacenter(1))),
        |names| *names == ["slot-1-2", "slot-1-3", "live-1-2"],
    );
    observer.write(&[CreateEphemeral(OTHER_SLOT)]).unwrap();
    assert_eq!(observer.write(&[CreateEphemeral(SLOT)]), None);
}

fn watch_triggers_only_for_deleted_node_of_own_slot(pool: &TestPool) {
    let [mut holder, mut other_client] = [pool.connect(), pool.connect()];
    holder.claim(build_slot(1, 9));
    holder.claim(SLOT);
    holder.write(&[Delete(Live(build_slot(1, 9)))]).unwrap();
    let renewal = update_node(&holder.read(SCOPE), Slot(SLOT), "renewed");
    holder.write(&[renewal]).unwrap();
    other_client.claim(OTHER_SLOT);
    other_client.write(&[Delete(Live(OTHER_SLOT))]).unwrap();
    if let TestPool::Real(_) = pool {
        sleep_ms(SESSION_TIMEOUT_MS / 2);
    }
    assert!(holder.poll_event().is_none());

    other_client.write(&[Delete(Slot(SLOT))]).unwrap();
    wait_for_watch(&mut *holder);
    holder.read(SCOPE);
    holder.write(&[create_node(Slot(SLOT), "")]).unwrap();
    let takeover = [Delete(Live(SLOT)), CreateEphemeral(SLOT)];
    other_client.write(&takeover).unwrap();
    wait_for_watch(&mut *holder);
    assert!(!holder.read(SCOPE).nodes[&Live(SLOT)].is_owned_by_session);
    assert!(other_client.poll_event().is_none());
}

#[track_caller]
pub fn wait_for_watch(client: &mut dyn TestClient) {
    let event = wait_for_value("an event", || client.poll_event(), Option::is_some);
    std::assert_matches!(event, Some(StoreEvent::WatchTriggered));
}

/// Sends a seeded sequence of requests from two clients, and describes each response.
fn run_random_requests(pool: &TestPool) -> Vec<String> {
    const NAMES: [NodeName; 4] = [Layout, Pool, Slot(SLOT), Slot(OTHER_SLOT)];
    let mut rng = fastrand::Rng::with_seed(13);
    let mut clients = [(); 2].map(|()| (pool.connect(), Snapshot::default()));
    let mut responses = Vec::new();
    for step in 0..600 {
        let (client, snapshot) = &mut clients[rng.usize(..2)];
        let scope = [SCOPE, ReadScope::Datacenter(1)][rng.usize(..2)];
        let slot = [SLOT, OTHER_SLOT][rng.usize(..2)];
        let name = NAMES[rng.usize(..NAMES.len())];
        let mut changes = vec![match snapshot.get_node(name) {
            Some(_) => update_node(snapshot, name, &step.to_string()),
            None => create_node(name, &step.to_string()),
        }];
        match rng.u32(..5) {
            0 => changes.push(CreateEphemeral(slot)),
            // The lease client deletes only a live node that it has just read.
            1 => {
                client.read(ReadScope::Slot(slot));
                changes.push(Delete(Live(slot)));
                changes.extend(rng.bool().then_some(CreateEphemeral(slot)));
            }
            2 => {}
            _ => {
                *snapshot = client.read(scope);
                responses.push(describe_snapshot(snapshot));
                continue;
            }
        }
        responses.push(format!("written: {}", client.write(&changes).is_some()));
    }
    responses
}

fn describe_snapshot(snapshot: &Snapshot) -> String {
    let descriptions = snapshot.nodes.iter().map(|(name, node)| match name {
        Live(_) => format!("{name}={} ", node.is_owned_by_session),
        _ => format!("{name}={} ", get_node_text(snapshot, *name)),
    });
    descriptions.collect()
}

#[test]
fn random_requests_get_same_responses_as_from_model() {
    let expected = run_random_requests(&TestPool::Model(Default::default()));
    for response in ["written: true", "written: false"] {
        assert_in_range(
            expected.iter().filter(|text| *text == response).count(),
            50..,
        );
    }
    for kind in [StoreKind::ZooKeeper, StoreKind::Postgres] {
        let responses = run_random_requests(&TestPool::Real(kind.create_shared_pool()));
        for (step, (actual, expected)) in responses.iter().zip(&expected).enumerate() {
            assert_eq!(actual, expected, "step {step} in {kind:?}");
        }
    }
}

#[test]
fn write_after_change_of_store_is_conflict() {
    use StoreKind::{Postgres, ZooKeeper};
    let mut client = RealClient::new(ZooKeeper.create_shared_pool());
    client.read(SCOPE);
    for kind in [Postgres, Postgres, ZooKeeper, ZooKeeper] {
        client.set_address(kind.create_shared_pool());
        assert_eq!(client.write(&[create_node(Pool, "")]), None, "{kind:?}");
        client.claim(SLOT);
        let live_node = &client.read(ReadScope::Pool).nodes[&Live(SLOT)];
        assert_eq!(decode_holder(&live_node.data).unwrap(), HOLDER);
    }
}
