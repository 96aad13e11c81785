//! The objects that depend on a widened column come back as they were.

use harness::get_major_version;

use super::support::{CONVERT, TestDatabase, assert_generates_ids};

#[test]
fn dependent_objects_keep_their_properties() {
    let mut database = TestDatabase::start();
    database
        .session
        .execute("SET allow_in_place_tablespaces = on");
    database
        .session
        .execute("CREATE TABLESPACE other LOCATION ''");
    database.session.execute(include_str!("dependents.sql"));
    if get_major_version() >= 18 {
        database.session.execute(
            "CREATE TABLE virtual (id serial, code text GENERATED ALWAYS AS ('V' || id::text) VIRTUAL);
             INSERT INTO virtual DEFAULT VALUES",
        );
    }
    database.session.execute(
        "CREATE FUNCTION log_rewrite() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS
             'BEGIN RAISE LOG ''rewrite of %;'', pg_event_trigger_table_rewrite_oid()::regclass; END';
         CREATE EVENT TRIGGER log_rewrite ON table_rewrite EXECUTE FUNCTION log_rewrite();
         SET DateStyle = 'SQL, DMY'; SET extra_float_digits = -10; SET default_tablespace = other",
    );
    let views = "TABLE top_view; TABLE order_totals; TABLE tree; SELECT count_orders(1); SELECT * FROM list_names()";
    let rows = database.session.query_text(views);
    database.convert_and_compare();

    let session = &mut database.session;
    session.assert_rows(views, &rows);
    session.assert_rows(
        "SELECT matviewname, ispopulated FROM pg_matviews ORDER BY 1",
        "empty_totals|f\norder_totals|t",
    );
    assert_generates_ids(session, "users");
    session.execute("INSERT INTO orders (user_id) SELECT max(id) FROM users; REFRESH MATERIALIZED VIEW CONCURRENTLY order_totals");
    assert_generates_ids(session, "user_names");
    let log = database.server.read_log();
    for table in ["users", "orders", "events_1", "events_2a", "heir"] {
        assert_eq!(
            log.matches(&format!("rewrite of public.{table};")).count(),
            1,
            "{table}"
        );
    }
}

#[test]
fn cached_routines_work_without_reconnecting() {
    let TestDatabase {
        server,
        mut session,
    } = TestDatabase::start();
    session.execute(
        "CREATE TABLE orders (id serial PRIMARY KEY); CREATE TABLE audit_log (row_id bigint);
         CREATE FUNCTION log_insert() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO audit_log VALUES (NEW.id); RETURN NULL; END';
         CREATE TRIGGER log_insert AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION log_insert();
         CREATE PROCEDURE add_order() LANGUAGE plpgsql
             AS 'DECLARE v orders.id%TYPE; BEGIN INSERT INTO orders DEFAULT VALUES RETURNING id INTO v; END'",
    );
    let mut application = server.connect();
    application.execute("CALL add_order()");
    session.execute(CONVERT);
    application.execute("CALL add_order()");
    application.assert_columns_equal("SELECT max(row_id), snowflake_last() FROM audit_log");
}

#[test]
fn failure_in_last_statement_changes_nothing() {
    let TestDatabase {
        server: _server,
        mut session,
    } = TestDatabase::start();
    session.execute(
        "CREATE TABLE t (id serial, n int); CREATE MATERIALIZED VIEW ratios AS SELECT id, 1 / n FROM t;
         INSERT INTO t (n) VALUES (0)",
    );
    session.execute(&format!(
        "DO 'BEGIN {}; EXCEPTION WHEN division_by_zero THEN END'",
        CONVERT.replace("SELECT", "PERFORM")
    ));
    session.assert_error(CONVERT, "22012", &[]);
    session.assert_rows(
        "INSERT INTO t (n) VALUES (1) RETURNING id, pg_typeof(id)",
        "2|integer",
    );
    session.assert_rows("TABLE ratios", "");
}
