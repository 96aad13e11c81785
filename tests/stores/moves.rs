//! The procedures of docs/stores.md that move running servers to another store.

use harness::{
    LoadGenerator, Server, StoreKind, StoreServer, assert_unique, decode_worker_id, run_in_parallel,
};

#[test]
fn pool_moves_to_postgres_and_back_with_no_failed_call() {
    let mut zookeeper = StoreServer::new(StoreKind::ZooKeeper);
    zookeeper.start();
    let database = StoreKind::Postgres.create_shared_pool();
    let mut servers = run_in_parallel([true, false], |is_preloaded| {
        Server::with_store(&zookeeper)
            .with_preloading(is_preloaded)
            .with_setting("snowflake.layout", "datacenter=8,worker=2")
            .with_setting("snowflake.max_worker_ids", 1)
            .with_setting("snowflake.session_timeout", "1500ms")
            .start_with_extension()
    });
    let loads = run_in_parallel(&servers, LoadGenerator::start);
    let read_identities = |servers: &[Server]| {
        run_in_parallel(servers, |server| server.get_status("pool_id, worker_id"))
    };
    let identities = read_identities(&servers);

    for (kind, address) in [
        (StoreKind::Postgres, database),
        (StoreKind::ZooKeeper, zookeeper.get_address()),
    ] {
        for server in &mut servers {
            server.set_store(&address);
            server.reload();
            server.wait_for_status(&format!("mode = '{}' AND store_connected", kind.get_mode()));
            loads.iter().for_each(LoadGenerator::wait_for_progress);
        }
        for server in &servers {
            server.wait_for_status(
                "state = 'ready' AND (SELECT count(*) FROM snowflake_workers WHERE live) = 2",
            );
        }
        assert_eq!(read_identities(&servers), identities);
        let new_server = Server::with_store(&address)
            .with_setting("snowflake.layout", "datacenter=8,worker=2")
            .start_with_extension();
        let worker_ids = [&servers[0], &servers[1], &new_server]
            .map(|server| decode_worker_id(server.generate_id()));
        assert_unique([worker_ids.to_vec()]);
        { new_server }.stop();
    }
    assert_unique(loads.into_iter().map(LoadGenerator::finish));
}

#[test]
fn fixed_ids_move_to_store_with_no_failed_call() {
    run_in_parallel([StoreKind::ZooKeeper, StoreKind::Postgres], |kind| {
        let store = kind.create_shared_pool();
        let mut servers = run_in_parallel([0, 1], |worker_id| {
            Server::with_fixed_worker_id(worker_id)
                .with_preloading(worker_id == 0)
                .with_setting("snowflake.layout", "datacenter=9,worker=1")
                .start_with_extension()
        });
        let loads = run_in_parallel(&servers, LoadGenerator::start);
        for server in &mut servers {
            server.set_store(&store);
            server.set_setting("snowflake.datacenter_id", 1);
            server.reload();
            server.wait_for_status(&format!(
                "state = 'ready' AND mode = '{}' AND datacenter_id = 1",
                kind.get_mode()
            ));
            loads.iter().for_each(LoadGenerator::wait_for_progress);
        }
        assert_unique(loads.into_iter().map(LoadGenerator::finish));
    });
}
