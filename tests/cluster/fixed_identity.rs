//! Copies, restores and standbys of a server with a fixed worker id.

use harness::{
    LoadGenerator, Server, Session, Signal, assert_precedes, assert_unique, wait_for_value,
};

use super::{measure_clock_lead_ms, promote_fixed_id_standby, promote_standby};
use crate::support::{
    CONFIRM_IDENTITY, HOUR_MS, SECOND_MS, SELECT_NEXT_ID, assert_in_range, run_pg_upgrade,
};

/// The column has no default, so only the mark in the data can show how far its IDs go.
const CREATE_TABLE: &str = "CREATE TABLE t (id bigint PRIMARY KEY)";

fn insert_ids(session: &mut Session) -> Vec<i64> {
    let sql = "WITH rows AS (INSERT INTO t SELECT unnest(snowflake_next_batch(1000)) RETURNING id)
               SELECT array_agg(id) FROM rows";
    session.query_ids(sql).unwrap()
}

fn wait_for_row_count(standby: &Server, expected: usize) {
    let count_rows = || standby.connect().query_i64("SELECT count(*) FROM t");
    wait_for_value("the replay of all rows", count_rows, |row_count| {
        *row_count == expected as i64
    });
}

#[track_caller]
fn assert_refuses_as_copy(server: &Server) {
    let substrings = [
        "worker id 1 of datacenter 0",
        "snowflake_confirm_identity()",
    ];
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "55S06", &substrings);
}

#[test]
fn clone_refuses_source_id_until_changed_or_confirmed() {
    let mut source = Server::with_fixed_worker_id(1).start_with_extension();
    let load = LoadGenerator::start(&source);
    source.connect().execute("CHECKPOINT");
    source.signal_all_processes(Signal::SIGSTOP);
    let cp_clone = source.clone_with_cp();
    source.signal_all_processes(Signal::SIGCONT);
    let mut cp_clone = cp_clone.start_with_extension();
    let mut basebackup_clone = source.clone_with_basebackup(&[]).start_with_extension();
    for clone in [&mut cp_clone, &mut basebackup_clone] {
        assert_refuses_as_copy(clone);
        clone.restart();
        assert_refuses_as_copy(clone);
    }
    cp_clone.stop();
    cp_clone.delete_state_file();
    cp_clone.start();
    assert_refuses_as_copy(&cp_clone);

    cp_clone.set_setting("snowflake.worker_id", 2);
    cp_clone.restart();
    let other_ids = LoadGenerator::start(&cp_clone).finish();
    let source_ids = load.finish();
    source.stop();
    basebackup_clone.connect().execute(CONFIRM_IDENTITY);
    basebackup_clone.restart();
    let replacement_ids = LoadGenerator::start(&basebackup_clone).finish();
    assert_precedes(&source_ids, &replacement_ids);
    assert_unique([source_ids, other_ids, replacement_ids]);
}

#[test]
fn disabled_identity_check_confirms_clone_but_not_standby() {
    let source = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.check_identity", "off")
        .start_with_extension();
    let source_id = source.generate_id();
    let standby = source.clone_with_basebackup(&["-R"]).start_with_extension();
    standby
        .connect()
        .assert_error(SELECT_NEXT_ID, "55S02", &["as its primary has"]);
    let clone = source.clone_with_basebackup(&[]).start_with_extension();
    assert_precedes(&[source_id], &[clone.generate_id()]);
}

#[test]
fn point_in_time_recovery_refuses_then_starts_above_restored_ids() {
    let archive = harness::TempDirectory::default();
    let archive_path = archive.get_root().display();
    let mut source = Server::with_fixed_worker_id(1)
        .with_setting("archive_mode", "on")
        .with_setting("archive_command", format!("cp %p {archive_path}/%f"))
        .with_clock_offset(0)
        .start_with_extension();
    let mut session = source.connect();
    session.execute(CREATE_TABLE);
    let restored = source
        .clone_with_basebackup(&[])
        .with_setting("archive_mode", "off")
        .with_setting("restore_command", format!("cp {archive_path}/%f %p"));
    source.set_clock_offset(HOUR_MS / 2);
    let source_ids = insert_ids(&mut session);
    source.stop();

    restored.directory.write_file("data/recovery.signal", "");
    let restored = restored.start_with_extension();
    restored.wait_for_status("NOT pg_is_in_recovery()");
    assert_refuses_as_copy(&restored);
    wait_for_row_count(&restored, source_ids.len());
    restored.connect().execute(CONFIRM_IDENTITY);
    assert_precedes(&source_ids, &insert_ids(&mut restored.connect()));
}

#[test]
fn promoted_standby_starts_above_ids_from_fast_clock() {
    let mut primary = Server::with_fixed_worker_id(1)
        .with_clock_offset(0)
        .start_with_extension();
    let mut session = primary.connect();
    session.execute(CREATE_TABLE);
    let standby = primary
        .clone_with_basebackup(&["-R"])
        .start_with_extension();
    primary.set_clock_offset(25 * SECOND_MS);
    let mut primary_ids = insert_ids(&mut session);
    // The last commit has the corrected time.
    primary.set_clock_offset(0);
    primary_ids.extend(insert_ids(&mut session));
    wait_for_row_count(&standby, primary_ids.len());
    primary.kill();
    promote_fixed_id_standby(&standby);
    assert_precedes(&primary_ids, &insert_ids(&mut standby.connect()));
}

#[test]
fn restarted_standby_with_slow_clock_starts_above_stored_ids() {
    let mut primary = Server::with_fixed_worker_id(1).start_with_extension();
    let mut session = primary.connect();
    session.execute(CREATE_TABLE);
    let mut standby = primary
        .clone_with_basebackup(&["-R"])
        .with_clock_offset(-60 * SECOND_MS)
        .start_with_extension();
    let primary_ids = insert_ids(&mut session);
    session.execute("CHECKPOINT");
    primary.stop();
    wait_for_row_count(&standby, primary_ids.len());
    // After this restart the standby replays no commit.
    standby.restart();
    promote_fixed_id_standby(&standby);
    assert_precedes(&primary_ids, &insert_ids(&mut standby.connect()));
}

#[test]
fn standby_with_own_id_generates_once_confirmed() {
    let primary = Server::with_fixed_worker_id(1).start_with_extension();
    let primary_load = LoadGenerator::start(&primary);
    let mut standby = primary
        .clone_with_basebackup(&["-R"])
        .start_with_extension();
    standby
        .connect()
        .assert_error(CONFIRM_IDENTITY, "55S02", &["as its primary has"]);
    standby.set_setting("snowflake.worker_id", 2);
    standby.restart();
    let mut session = standby.connect();
    session.assert_error(
        SELECT_NEXT_ID,
        "55S02",
        &["worker id 2", "snowflake_confirm_identity()"],
    );
    session.execute(CONFIRM_IDENTITY);
    let standby_load = LoadGenerator::start(&standby);
    standby.restart();
    standby_load.wait_for_progress();
    promote_standby(&standby);
    standby.restart();
    assert_unique([standby_load.finish(), primary_load.finish()]);
}

#[test]
fn only_superuser_confirms_identity() {
    let server = Server::with_fixed_worker_id(1).start_with_extension();
    let mut session = server.connect();
    session.execute(CONFIRM_IDENTITY);
    session.execute(
        "CREATE ROLE app; GRANT ALL ON FUNCTION snowflake_confirm_identity TO app; SET ROLE app",
    );
    session.assert_error(CONFIRM_IDENTITY, "42501", &["superuser"]);
}

#[test]
fn deleted_state_file_does_not_lower_ids() {
    let mut server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.max_lead", "5min")
        .with_clock_offset(0)
        .start_with_extension();
    let mut session = server.connect();
    session.execute(CREATE_TABLE);
    let mut ids = insert_ids(&mut session);
    for offset_ms in [0, -HOUR_MS / 2] {
        server.kill();
        server.delete_state_file();
        server.set_clock_offset(offset_ms);
        server.start();
        let new_ids = insert_ids(&mut server.connect());
        assert_precedes(&ids, &new_ids);
        assert_in_range(measure_clock_lead_ms(&server), 60 * SECOND_MS..);
        ids = new_ids;
    }
}

#[test]
fn pg_upgrade_starts_above_ids_in_every_kind_of_column() {
    for schema in [
        "CREATE TABLE t (n int, id bigint PRIMARY KEY DEFAULT snowflake_next())",
        "CREATE DOMAIN key AS bigint DEFAULT snowflake_next(); CREATE TABLE t (n int, id key, PRIMARY KEY (n, id))",
        "CREATE TABLE t (n int, id bigint DEFAULT snowflake_next()) PARTITION BY LIST (n);
         CREATE TABLE t_1 (id bigint, n int); ALTER TABLE t ATTACH PARTITION t_1 DEFAULT",
    ] {
        let mut old_server = Server::with_fixed_worker_id(1)
            .with_clock_offset(HOUR_MS / 2)
            .start_with_extension();
        let mut session = old_server.create_database("shop");
        session.execute(&format!(
            "CREATE EXTENSION snowflake; {schema};
             INSERT INTO t (n) SELECT generate_series(1, 100);
             INSERT INTO t VALUES (0, snowflake_encode('2080-01-01', 0, 2, 0))"
        ));
        let old_ids = session
            .query_ids("SELECT array_agg(id::bigint) FROM t WHERE n > 0")
            .unwrap();
        old_server.stop();
        let mut new_server = Server::with_fixed_worker_id(1);
        run_pg_upgrade(&old_server, &new_server);
        new_server.start();
        assert_precedes(&old_ids, &[new_server.generate_id()]);
        // The ID of the other worker id has no effect.
        assert_in_range(measure_clock_lead_ms(&new_server), ..HOUR_MS);
    }
}

#[test]
fn scan_without_free_worker_slot_names_setting() {
    let server = Server::with_fixed_worker_id(1)
        .with_setting("max_worker_processes", 1)
        .with_setting("max_logical_replication_workers", 0)
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    server.connect().assert_error(
        SELECT_NEXT_ID,
        "58S06",
        &["newest ID", "max_worker_processes"],
    );
}
