//! How a conversion takes its locks beside other sessions.

use std::thread;

use harness::{Server, Session, Signal, send_signal, sleep_ms, wait_for_value};

use super::support::{CONVERT, TestDatabase, assert_generates_ids, assert_narrow_columns};
use crate::support::{assert_contains, assert_in_range, assert_not_contains, build_default_server};

fn start_server_with_tables() -> (Server, Session) {
    let mut database = TestDatabase::start();
    database.session.execute(
        "CREATE TABLE parent (id serial PRIMARY KEY);
         CREATE TABLE child (id serial, r int REFERENCES parent)",
    );
    (database.server, database.session)
}

fn wait_for_lock_request(session: &mut Session, table: &str) {
    let sql = format!(
        "SELECT count(*) FROM pg_locks WHERE relation = '{table}'::regclass AND NOT granted"
    );
    wait_for_value(
        "a lock request",
        || session.query_i64(&sql),
        |count| *count > 0,
    );
}

#[test]
fn application_transaction_is_not_deadlock_victim() {
    let (server, mut session) = start_server_with_tables();
    let mut application = server.connect();
    // The conversion locks parent and then waits for child. This transaction has the other order.
    application.execute("BEGIN; INSERT INTO child DEFAULT VALUES");
    thread::scope(|scope| {
        scope.spawn(|| session.execute(CONVERT));
        wait_for_lock_request(&mut application, "child");
        // By then a conversion that kept waiting would be past its own deadlock check.
        application.execute("SELECT pg_sleep(1.2); INSERT INTO parent DEFAULT VALUES; CREATE VIEW late AS TABLE parent; COMMIT");
    });
    assert_not_contains(&server.read_log(), "deadlock detected");
    assert_generates_ids(&mut application, "late");
}

#[test]
fn conversion_succeeds_under_load_in_both_lock_orders() {
    let (server, mut session) = start_server_with_tables();
    thread::scope(|scope| {
        for [first, second] in [
            ["parent", "child"],
            ["child", "parent"],
            ["child", "parent"],
        ] {
            let mut application = server.connect();
            let transaction = format!(
                "BEGIN; INSERT INTO {first} DEFAULT VALUES; DO 'BEGIN PERFORM pg_sleep(0.002); END';
                 INSERT INTO {second} DEFAULT VALUES RETURNING id; COMMIT"
            );
            scope
                .spawn(move || while application.query_i64(&transaction) <= i64::from(i32::MAX) {});
        }
        wait_for_value(
            "inserts",
            || session.query_i64("SELECT count(*) FROM child"),
            |count| *count > 10,
        );
        if let Err(error) = session.try_query(CONVERT) {
            session.execute("DROP TABLE parent, child");
            panic!("{error:?}");
        }
    });
}

#[test]
fn lock_timeout_bounds_retries() {
    let (server, mut session) = start_server_with_tables();
    let mut reader = server.connect();
    reader.execute("BEGIN; TABLE child");
    session.execute("SET lock_timeout = '200ms'");
    session.assert_error(CONVERT, "55P03", &["in 200 ms, last on public.child"]);
    session.execute("RESET lock_timeout; SET statement_timeout = '300ms'");
    session.assert_error(CONVERT, "57014", &[]);
    session.execute("RESET statement_timeout");
    assert_narrow_columns(&mut session, "child.id child.r parent.id");
}

#[test]
fn statement_timeout_that_expires_with_lock_timeout_cancels_conversion() {
    let (server, mut session) = start_server_with_tables();
    let mut reader = server.connect();
    reader.execute("BEGIN; TABLE child");
    let pid = session.query_i64("SELECT pg_backend_pid()") as i32;
    session.execute("SET lock_timeout = '10s'; SET statement_timeout = '3s'");
    let mut observer = server.connect();
    thread::scope(|scope| {
        scope.spawn(|| session.assert_error(CONVERT, "57014", &[]));
        // The backend is stopped during a lock wait, until both timers have expired.
        let is_waiting = format!(
            "SELECT count(*) FROM pg_stat_activity
             WHERE pid = {pid} AND (wait_event = 'relation' OR state = 'idle' AND query ~ 'convert')"
        );
        wait_for_value(
            "a lock wait",
            || observer.query_i64(&is_waiting),
            |count| *count > 0,
        );
        send_signal(pid, Signal::SIGSTOP);
        sleep_ms(3000);
        send_signal(pid, Signal::SIGCONT);
    });
}

#[test]
fn full_lock_table_is_a_finding_with_sufficient_setting() {
    let mut server = build_default_server()
        .with_setting("max_connections", 10)
        .with_setting("max_locks_per_transaction", 10)
        .start_with_extension();
    let mut session = server.connect();
    session.execute("CREATE TABLE parent (id serial PRIMARY KEY)");
    for index in 0..30 {
        session.execute(&format!(
            "CREATE TABLE t{index} (id serial PRIMARY KEY, r int REFERENCES parent, name text UNIQUE);
             CREATE INDEX ON t{index} (r); CREATE VIEW v{index} AS TABLE t{index}"
        ));
    }
    session.assert_error(
        CONVERT,
        "55S05",
        &["max_locks_per_transaction: The conversion takes up to"],
    );
    let read_number = |session: &mut Session, column: &str| {
        session.query_i64(&format!(
            r"SELECT substring({column} FROM '\d+') FROM snowflake_check_conversion()"
        ))
    };
    let estimate = read_number(&mut session, "reason");
    server.set_setting(
        "max_locks_per_transaction",
        read_number(&mut session, "fix"),
    );
    server.restart();

    let mut session = server.connect();
    assert_contains(
        &session.query_text(&format!("BEGIN; {CONVERT}")),
        "ANALYZE public.t29",
    );
    let lock_count = session.query_i64(
        "SELECT count(DISTINCT (relation, classid, objid)) FROM pg_locks WHERE pid = pg_backend_pid()",
    );
    assert_in_range(estimate, lock_count..lock_count * 3 / 2);
}
