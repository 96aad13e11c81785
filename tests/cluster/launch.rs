//! Servers that do not preload the library: the first call launches the background worker.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Barrier;

use harness::{
    Server, Session, Signal, ZooKeeper, assert_unique, decode_worker_id, run_in_parallel,
    wait_for_value,
};

use crate::support::{SELECT_NEXT_ID, TWITTER_LAYOUT};

const COUNT_WORKERS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'snowflake worker'";

fn start_zookeeper_server() -> Server {
    Server::with_zookeeper(ZooKeeper::create_shared_chroot())
        .with_preloading(false)
        .start_with_extension()
}

#[track_caller]
pub fn wait_for_other_worker(server: &Server, earlier_pid: i32) {
    let sql = format!("SELECT pid <> {earlier_pid} FROM snowflake_status");
    wait_for_rows(server, &sql, "t");
}

/// Reconnects for each query, because the exit of a worker can end every session.
#[track_caller]
fn wait_for_rows(server: &Server, sql: &str, expected: &str) {
    let _ = wait_for_value(
        sql,
        || server.connect().try_query(sql),
        |rows| rows.as_deref() == Ok(expected),
    );
}

#[test]
fn one_session_configures_stock_server_and_generates_id() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    // In the second case, the worker is already running and has reported the missing setting.
    for first_statement in ["", "TABLE snowflake_status;"] {
        let mut server = Server::default().with_preloading(false);
        server.start();
        let script = format!(
            "CREATE EXTENSION snowflake; {first_statement}
             ALTER SYSTEM SET snowflake.zookeeper = '{zookeeper}';
             ALTER SYSTEM SET snowflake.datacenter_id = 3;
             SELECT pg_reload_conf();
             SELECT 'datacenter ' || datacenter_id FROM snowflake_decode(snowflake_next());"
        );
        assert!(
            server
                .run_psql("postgres", &script)
                .contains("datacenter 3")
        );
    }
}

#[test]
fn concurrent_first_calls_start_one_worker_after_each_kind_of_exit() {
    const CLIENT_COUNT: usize = 100;
    let mut server = Server::with_fixed_worker_id(1)
        .with_preloading(false)
        .with_setting("max_connections", 110)
        .start_with_extension();
    server.connect().assert_rows(COUNT_WORKERS, "0");
    let mut ids = Vec::new();
    for signal in [
        Signal::SIGKILL,
        Signal::SIGTERM,
        Signal::SIGKILL,
        Signal::SIGTERM,
    ] {
        let barrier = Barrier::new(CLIENT_COUNT);
        let sessions: Vec<Session> = (0..CLIENT_COUNT).map(|_| server.connect()).collect();
        ids.push(run_in_parallel(sessions, |mut session| {
            barrier.wait();
            session.execute("TABLE snowflake_status");
            session.generate_id()
        }));
        server.connect().assert_rows(COUNT_WORKERS, "1");
        let worker_pid = server.wait_for_worker_pid();
        server.inject_process_exit(worker_pid, signal);
        server.wait_for_log(&format!("(PID {worker_pid})"));
        wait_for_rows(&server, COUNT_WORKERS, "0");
    }
    assert_unique(ids);
}

#[test]
fn first_call_works_on_standby_and_through_its_promotion() {
    let primary = start_zookeeper_server();
    let standby = primary
        .clone_with_basebackup(&["-R"])
        .start_with_extension();
    let mut ids = vec![standby.generate_id(), primary.generate_id()];
    let worker_pid = standby.wait_for_worker_pid();
    super::promote_standby(&standby);
    ids.push(standby.generate_id());
    assert_eq!(standby.wait_for_worker_pid(), worker_pid);
    assert_ne!(decode_worker_id(ids[0]), decode_worker_id(ids[1]));
    assert_unique([ids]);
}

#[test]
fn first_call_works_in_parallel_worker() {
    let server = start_zookeeper_server();
    // The leader does not load the library, and the function does so during the parallel query.
    server.connect().execute(
        "CREATE TABLE t AS SELECT generate_series(1, 1000);
         CREATE FUNCTION generate() RETURNS bigint LANGUAGE plpgsql PARALLEL SAFE
             AS 'BEGIN RETURN snowflake_next(); END'",
    );
    let mut session = server.connect();
    let last_id = session.query_i64(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
         SET parallel_leader_participation = off;
         SELECT max(generate()) FROM t",
    );
    assert_eq!(session.query_i64("SELECT snowflake_last()"), last_id);
    assert!(!server.read_log().contains("WARNING"));
}

#[test]
fn first_call_works_in_logical_replication_worker() {
    let mut publisher = Server::default()
        .with_preloading(false)
        .with_setting("wal_level", "logical");
    publisher.start();
    publisher
        .connect()
        .execute("CREATE TABLE t (n int); CREATE PUBLICATION p FOR TABLE t");
    let mut subscriber = start_zookeeper_server();
    let mut session = subscriber.connect();
    session.execute("CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next(), n int)");
    session.execute(&format!(
        "CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p WITH (copy_data = false)",
        publisher.get_url("postgres")
    ));
    subscriber.restart();
    let mut session = subscriber.connect();
    session.assert_rows(COUNT_WORKERS, "0");
    publisher
        .connect()
        .execute("INSERT INTO t SELECT generate_series(1, 1000)");
    wait_for_rows(&subscriber, "SELECT count(*) FROM t", "1000");
}

#[test]
fn no_free_worker_slot_is_error_until_slot_is_free() {
    let server = Server::with_zookeeper(ZooKeeper::create_shared_chroot())
        .with_preloading(false)
        .with_setting("max_worker_processes", 1)
        .with_setting("max_logical_replication_workers", 0)
        .start_with_extension();
    let mut session = server.connect();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let sql = "SELECT set_config(name, 'on', false) FROM pg_settings
                           WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
                       SELECT pg_sleep(100)";
            server.connect().assert_error(sql, "57014", &[]);
        });
        let select_leader =
            "SELECT leader_pid FROM pg_stat_activity WHERE backend_type = 'parallel worker'";
        let leader_pid = wait_for_value(
            "a parallel worker",
            || session.query_text(select_leader),
            |pid| !pid.is_empty(),
        );
        let error = session.query_text("SELECT state, last_error FROM snowflake_status");
        session.execute(&format!("SELECT pg_cancel_backend({leader_pid})"));
        assert!(
            error.starts_with("blocked") && error.contains("No background worker slot"),
            "{error}"
        );
    });
    session.generate_id();
}

#[test]
fn failed_allocation_of_shared_memory_is_error_until_corrected() {
    let mut server = Server::with_fixed_worker_id(1)
        .with_preloading(false)
        .start_with_extension();
    server.restart();
    let mut session = server.connect();
    let directory = server.directory.join("data/pg_dynshmem");
    fs::set_permissions(&directory, Permissions::from_mode(0o500)).unwrap();
    session.assert_error(SELECT_NEXT_ID, "53S02", &["Permission denied", "/dev/shm"]);
    fs::set_permissions(&directory, Permissions::from_mode(0o700)).unwrap();
    session.generate_id();
}

#[test]
fn role_cannot_change_settings_before_library_is_loaded() {
    let mut server = Server::with_fixed_worker_id(1)
        .with_preloading(false)
        .with_setting("snowflake.datacenter_id", 2)
        .with_setting("snowflake.layout", "twitter")
        .start_with_extension();
    server
        .connect()
        .execute("CREATE ROLE app LOGIN PASSWORD 'app'");
    let settings = [
        "layout=js53",
        "worker_id=9",
        "datacenter_id=1",
        "zookeeper=127.0.0.1:1",
        "postgres=port=1",
    ];
    let format_statements = |prefix: &str| -> String {
        let format_statement = |setting: &str| {
            let (name, value) = setting.split_once('=').unwrap();
            format!("{prefix} SET snowflake.{name} = '{value}';")
        };
        settings.map(format_statement).concat()
    };
    let options = settings
        .map(|setting| format!("-c%20snowflake.{}", setting.replace('=', "%3D")))
        .join("%20");
    for (stored, url_suffix, session_sql) in [
        (String::new(), String::new(), format_statements("")),
        (String::new(), format!("?options={options}"), String::new()),
        (
            format_statements("ALTER ROLE app"),
            String::new(),
            String::new(),
        ),
        (
            format_statements("ALTER DATABASE postgres"),
            String::new(),
            String::new(),
        ),
    ] {
        server.connect().execute(&stored);
        server.restart();
        let url = format!(
            "postgresql://app:app@127.0.0.1:{}/postgres{url_suffix}",
            server.port
        );
        let mut session = Session::connect(&url).unwrap();
        session.execute(&session_sql);
        session.assert_rows(
            "SELECT datacenter_id, worker_id, now() - created_at < '1 minute' AND created_at - now() < '1 minute'
             FROM snowflake_decode(snowflake_next(), 'twitter');
             SELECT layout FROM snowflake_status; SHOW snowflake.worker_id",
            &format!("2|1|t\n{TWITTER_LAYOUT}\n1"),
        );
        session.assert_error("SET snowflake.worker_id = 9", "55P02", &[]);
    }
}

#[test]
fn worker_ignores_cancel_and_does_not_block_drop_database() {
    let server = start_zookeeper_server();
    let worker_pid = server.wait_for_worker_pid();
    let mut session = server.connect();
    for sql in [
        &format!("SELECT pg_cancel_backend({worker_pid})"),
        "SET statement_timeout = '60s'",
        "CREATE DATABASE other",
        "DROP DATABASE other",
    ] {
        session.execute(sql);
    }
    assert_eq!(server.wait_for_worker_pid(), worker_pid);
}
