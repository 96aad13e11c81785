//! A Patroni cluster under load, with each store.

use harness::{
    LoadGenerator, PatroniMember, Server, ZooKeeper, assert_unique, run_in_parallel, wait_for_value,
};

use super::format_multi_host_address;

const IS_READY_PRIMARY: &str =
    "SELECT NOT pg_is_in_recovery() AND state = 'ready' FROM snowflake_status";
const IS_READY_STANDBY: &str = "SELECT state = 'ready' AND status = 'streaming'
                                FROM snowflake_status, pg_stat_wal_receiver";

/// Runs a switchover, a failover and a reinitialization. `servers` are stopped, and the first has the
/// settings of the cluster.
fn check_patroni_cluster(servers: [Server; 2]) {
    let dcs = ZooKeeper::create_shared_chroot();
    let [first_server, second_server] = servers;
    let mut first = PatroniMember::new("first", first_server, &dcs, true);
    let mut second = PatroniMember::new("second", second_server, &dcs, false);
    first.start();
    first.wait_for_condition("SELECT NOT pg_is_in_recovery()");
    first.server.connect().execute("CREATE EXTENSION snowflake");
    first.server.generate_id();
    second.start();
    second.wait_for_condition(IS_READY_STANDBY);
    let loads = run_in_parallel([&first.server, &second.server], LoadGenerator::start);
    let wait_for_roles = |primary: &PatroniMember, standby: &PatroniMember| {
        primary.wait_for_condition(IS_READY_PRIMARY);
        standby.wait_for_condition(IS_READY_STANDBY);
        loads.iter().for_each(LoadGenerator::wait_for_progress);
    };

    // Patroni refuses until it has seen the candidate running.
    wait_for_value(
        "a switchover",
        || {
            first.run_patronictl(
                "switchover",
                &["--leader", "first", "--candidate", "second"],
            )
        },
        |output| output.contains("Successfully"),
    );
    wait_for_roles(&second, &first);

    second.kill();
    first.wait_for_condition(IS_READY_PRIMARY);
    second.start();
    second.wait_for_condition("SELECT pg_is_in_recovery()");

    wait_for_value(
        "a reinitialization",
        || first.run_patronictl("reinit", &["second"]),
        |output| output.contains("Success"),
    );
    second.wait_for_condition("SELECT claims = 1 FROM snowflake_status");
    wait_for_roles(&first, &second);
    assert_unique(loads.into_iter().map(LoadGenerator::finish));
}

#[test]
fn cluster_with_zookeeper_store_has_no_duplicate_or_error() {
    let server = Server::with_zookeeper(ZooKeeper::create_shared_chroot()).with_preloading(false);
    check_patroni_cluster([server, Server::default()]);
}

#[test]
fn cluster_that_is_its_own_store_has_no_duplicate_or_error() {
    let mut servers = [Server::default().with_preloading(true), Server::default()];
    servers[0].start();
    servers[0].create_store_database();
    servers[0].stop();
    let address = format_multi_host_address(&[&servers[0], &servers[1]]);
    servers[0].set_store(address);
    check_patroni_cluster(servers);
}
