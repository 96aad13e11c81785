//! Data directories that derive from another server's: clones, restores, standbys and pg_upgrade.

use harness::{
    LoadGenerator, Proxy, ProxyMode, Server, Signal, assert_increasing, assert_precedes,
    assert_unique, create_shared_pool, decode_worker_id, run_checked, run_in_parallel, sleep_ms,
    wait_for_value,
};

use super::{
    HIGH_WATER_MARK_DELAY_MS, SINGLE_WORKER_LAYOUT, measure_clock_lead_ms,
    promote_fixed_id_standby, promote_standby,
};
use crate::support::{SECOND_MS, SELECT_NEXT_ID, assert_in_range, run_pg_upgrade};

#[test]
fn clones_of_running_server_generate_unique_ids() {
    let store = create_shared_pool();
    let source = Server::with_store(&store).start_with_extension();
    let source_load = LoadGenerator::start(&source);
    source.connect().execute("CHECKPOINT");
    source.signal_all_processes(Signal::SIGSTOP);
    let cp_clone = source.clone_with_cp();
    source.signal_all_processes(Signal::SIGCONT);
    let basebackup_clone = source.clone_with_basebackup(&[]);
    let clones = run_in_parallel([cp_clone, basebackup_clone], Server::start_with_extension);
    let mut loads = run_in_parallel(&clones, LoadGenerator::start);
    loads.push(source_load);
    sleep_ms(HIGH_WATER_MARK_DELAY_MS);
    let worker_ids =
        [&source, &clones[0], &clones[1]].map(|server| decode_worker_id(server.generate_id()));
    assert_unique(loads.into_iter().map(LoadGenerator::finish));
    assert_unique([worker_ids.to_vec()]);
}

#[test]
fn clone_without_store_connection_generates_no_ids() {
    let proxy = Proxy::start(create_shared_pool());
    let source = Server::with_store(&proxy)
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    source.wait_for_status("state = 'ready'");
    source.generate_id();
    proxy.set_mode(ProxyMode::DropPackets);
    let clone = source.clone_with_basebackup(&[]).start_with_extension();
    clone.connect().assert_error(SELECT_NEXT_ID, "58S01", &[]);
}

#[test]
fn restored_backup_with_lagging_clock_repeats_no_id() {
    let store = create_shared_pool();
    let mut server = Server::with_store(&store)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .with_setting("snowflake.max_lead", 0)
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    let backup = server.clone_with_basebackup(&[]);
    sleep_ms(HIGH_WATER_MARK_DELAY_MS);
    let old_ids = load.finish();
    server.stop();
    let restored_server = backup
        .with_clock_offset(-10 * SECOND_MS)
        .start_with_extension();
    assert_precedes(&old_ids, &LoadGenerator::start(&restored_server).finish());
}

#[test]
fn standby_with_lagging_clock_generates_through_promotion() {
    let store = create_shared_pool();
    let mut primary = Server::with_store(&store).start_with_extension();
    let primary_load = LoadGenerator::start(&primary);
    let standby = primary
        .clone_with_basebackup(&["-R"])
        .with_clock_offset(-10 * SECOND_MS)
        .start_with_extension();
    let standby_load = LoadGenerator::start(&standby);
    assert_ne!(
        decode_worker_id(standby.generate_id()),
        decode_worker_id(primary.generate_id())
    );
    let primary_ids = primary_load.finish();
    primary.kill();
    promote_standby(&standby);
    assert_unique([primary_ids, standby_load.finish()]);
}

#[test]
fn fixed_id_standby_generates_only_after_promotion() {
    let mut primary = Server::with_fixed_worker_id(1).start_with_extension();
    let load = LoadGenerator::start(&primary);
    let standby = primary
        .clone_with_basebackup(&["-R"])
        .with_clock_offset(-60 * SECOND_MS)
        .start_with_extension();
    let mut session = standby.connect();
    session.assert_error(SELECT_NEXT_ID, "55S02", &["promote"]);
    sleep_ms(HIGH_WATER_MARK_DELAY_MS);
    let primary_ids = load.finish();
    primary.connect().execute("CREATE TABLE last_commit ()");
    let _ = wait_for_value(
        "replay of the last commit",
        || session.try_query("TABLE last_commit"),
        Result::is_ok,
    );
    primary.kill();
    promote_fixed_id_standby(&standby);
    assert_precedes(&primary_ids, &[session.generate_id()]);
}

/// Upgrades one server from `build_server` to another. Asserts that pg_upgrade does not change
/// the result of `list_nodes`, and that the new server's IDs follow the old server's. Returns
/// the new server.
fn check_pg_upgrade(
    build_server: impl Fn() -> Server,
    list_nodes: impl Fn() -> Vec<String>,
) -> Server {
    let mut old_server = build_server().start_with_extension();
    old_server.connect().execute(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next(), n int);
         CREATE INDEX ON t (snowflake_timestamp(id));
         INSERT INTO t (n) SELECT generate_series(1, 100000)",
    );
    old_server.stop();
    let nodes_before_upgrade = list_nodes();
    let mut new_server = build_server();
    run_pg_upgrade(&old_server, &new_server);
    assert_eq!(list_nodes(), nodes_before_upgrade);

    new_server.start();
    let mut session = new_server.connect();
    assert_increasing(&[
        session.query_i64("SELECT max(id) FROM t"),
        session.generate_id(),
    ]);
    session.assert_rows("SELECT count(*) FROM t", "100000");
    session.assert_rows("SELECT count(*) FROM snowflake_layout", "1");
    new_server
}

#[test]
fn pg_upgrade_claims_no_worker_id_and_keeps_order() {
    let store = create_shared_pool();
    let new_server = check_pg_upgrade(
        || Server::with_store(&store),
        || store.connect().list_nodes(),
    );
    assert_in_range(measure_clock_lead_ms(&new_server), ..=0);
}

#[test]
fn pg_upgrade_with_fixed_id_keeps_order() {
    let new_server = check_pg_upgrade(
        || Server::with_fixed_worker_id(1).with_setting("snowflake.max_lead", "10min"),
        Vec::new,
    );
    assert_in_range(
        measure_clock_lead_ms(&new_server),
        500 * SECOND_MS..=600 * SECOND_MS,
    );
}

#[test]
fn dump_and_logical_replication_preserve_all_rows() {
    let store = create_shared_pool();
    let source = Server::with_store(&store)
        .with_setting("wal_level", "logical")
        .start_with_extension();
    let target = Server::with_store(&store)
        .with_setting("wal_retrieve_retry_interval", "100ms")
        .start_with_extension();
    let mut source_session = source.connect();
    let insert = "INSERT INTO t (n) SELECT generate_series(1, 1000)";
    source_session.execute(&format!(
        "CREATE TABLE t (id serial PRIMARY KEY, n int); {insert};
         SELECT snowflake_convert('t', 'id'); {insert};
         CREATE INDEX ON t (snowflake_timestamp(id));
         CREATE VIEW decoded AS SELECT * FROM t, snowflake_decode(id)
             WHERE snowflake_between(id, '-infinity', 'infinity')"
    ));
    let dump = run_checked(&mut source.build_command("pg_dump"));
    let mut target_session = target.create_database("restored");
    target.run_psql("restored", &dump);
    let digest = "SELECT count(*), md5(string_agg(decoded::text, '' ORDER BY id)) FROM decoded";
    target_session.assert_rows(digest, &source_session.query_text(digest));

    source_session.execute("CREATE PUBLICATION p FOR ALL TABLES");
    target_session.execute("TRUNCATE t");
    target_session.execute(&format!(
        "CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p",
        source.get_url("postgres")
    ));
    target_session.execute(insert);
    source_session.execute(insert);
    wait_for_value(
        "4000 rows on the subscriber",
        || target_session.query_i64("SELECT count(*) FROM t"),
        |row_count| *row_count == 4000,
    );
    wait_for_value(
        "no unsynchronized table",
        || {
            target_session.query_text(
                "SELECT srrelid::regclass, srsubstate FROM pg_subscription_rel
                 WHERE srsubstate NOT IN ('r', 's')",
            )
        },
        String::is_empty,
    );
}
