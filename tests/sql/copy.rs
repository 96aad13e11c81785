//! COPY calls a variant of `snowflake_next()` that is not volatile, so it can insert in batches.
//! If the planner used that variant in any other statement, every row would get the same ID.

use harness::{Session, assert_increasing, run_checked};

use crate::support::{
    assert_contains, assert_in_range, assert_internal_call_fails, assert_not_contains,
    start_default_server,
};

const ROW_COUNT: i64 = 3000;

/// A COPY that writes less WAL than this for each row inserts in batches.
const MIN_UNBATCHED_WAL_BYTES: i64 = 45;

fn copy_rows(session: &mut Session, table: &str) {
    let rows: String = (0..ROW_COUNT).map(|n| format!("{n}\n")).collect();
    session
        .copy_in(&format!("COPY {table} (n) FROM STDIN"), &rows)
        .unwrap();
}

#[track_caller]
fn assert_distinct_ids(session: &mut Session, table: &str) {
    assert_eq!(
        session.query_i64(&format!("SELECT count(DISTINCT id) FROM {table}")),
        ROW_COUNT,
        "{table}"
    );
}

/// Returns the WAL volume of a COPY into `table`. A batch writes one WAL record for each page, and
/// a single-row insert writes one for each row.
fn measure_wal_bytes_per_row(session: &mut Session, table: &str) -> i64 {
    let select_wal_position = "SELECT pg_current_wal_insert_lsn() - '0/0'";
    let start_position = session.query_i64(select_wal_position);
    copy_rows(session, table);
    (session.query_i64(select_wal_position) - start_position) / ROW_COUNT
}

#[test]
fn copy_inserts_in_batches_with_distinct_ids() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE DOMAIN generated_id AS bigint DEFAULT snowflake_next();
         CREATE FUNCTION inlined() RETURNS bigint LANGUAGE sql RETURN snowflake_next();
         CREATE TABLE plain (id bigint DEFAULT snowflake_next(), n int);
         CREATE TABLE in_expression (id bigint DEFAULT snowflake_next() + 1, n int);
         CREATE TABLE in_function (id bigint DEFAULT inlined(), n int);
         CREATE TABLE in_domain (id generated_id, n int);
         CREATE TABLE partitioned (id bigint DEFAULT snowflake_next(), n int)
             PARTITION BY HASH (id);
         CREATE TABLE partitioned_0 PARTITION OF partitioned FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE partitioned_1 PARTITION OF partitioned FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         CREATE TABLE control (id bigint DEFAULT (snowflake_next_batch(1))[1], n int)",
    );
    for table in [
        "plain",
        "in_expression",
        "in_function",
        "in_domain",
        "partitioned",
        "control",
    ] {
        let wal_bytes = measure_wal_bytes_per_row(&mut session, table);
        let is_batched = wal_bytes < MIN_UNBATCHED_WAL_BYTES;
        assert_eq!(
            is_batched,
            table != "control",
            "{table}: {wal_bytes} WAL bytes for each row"
        );
        assert_distinct_ids(&mut session, table);
    }
    assert_increasing(
        &session
            .query_ids("SELECT array_agg(id ORDER BY n) FROM plain")
            .unwrap(),
    );
}

#[test]
fn wrapped_default_generates_one_id_per_row() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE FUNCTION reuse_argument(x bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN x - x + x;
         CREATE FUNCTION opaque() RETURNS bigint LANGUAGE plpgsql
             AS 'BEGIN RETURN snowflake_next(); END';
         CREATE TABLE as_text (id text DEFAULT snowflake_to_text(snowflake_next()), n int);
         CREATE TABLE in_plpgsql (id bigint DEFAULT opaque(), n int);
         CREATE TABLE reused (id bigint DEFAULT reuse_argument(snowflake_next()),
                              last bigint DEFAULT snowflake_last(), n int);
         CREATE TABLE two (id bigint DEFAULT snowflake_next(),
                           other bigint DEFAULT snowflake_next(), n int)",
    );
    for table in ["as_text", "in_plpgsql", "reused", "two"] {
        copy_rows(&mut session, table);
        assert_distinct_ids(&mut session, table);
    }
    session.assert_columns_equal("SELECT n, last, id FROM reused");
    session.assert_rows(
        "SELECT * FROM two WHERE (id < other) IS NOT TRUE LIMIT 10",
        "",
    );
}

#[test]
fn copy_where_clause_generates_per_row() {
    let (_server, mut session) = start_default_server();
    session.execute("CREATE TABLE t (n int)");
    let rows = "1\n".repeat(1000);
    let inserted_count = session
        .copy_in("COPY t FROM STDIN WHERE snowflake_next() % 2 = 0", &rows)
        .unwrap();
    assert_in_range(inserted_count, 400..600);
}

#[test]
fn add_column_generates_distinct_ids_around_copy() {
    let (_server, mut session) = start_default_server();
    let tables = [
        "alone",
        "before_statement",
        "before_row",
        "after_row",
        "by_default",
        "failed",
    ];
    for table in tables {
        session.execute(&format!(
            "CREATE TABLE {table} AS SELECT generate_series(1, {ROW_COUNT}) n"
        ));
    }
    session.execute(
        "CREATE FUNCTION add_id(name text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
             EXECUTE format('ALTER TABLE %I ADD IF NOT EXISTS id bigint DEFAULT snowflake_next()',
                            name);
             RETURN 1;
         END $$ SET client_min_messages = warning;
         CREATE FUNCTION add_id_trigger() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM add_id(TG_NAME); RETURN NEW; END';
         CREATE FUNCTION folded() RETURNS int IMMUTABLE LANGUAGE plpgsql
             AS 'BEGIN RETURN add_id(''by_default''); END';
         SELECT add_id('alone');
         CREATE TABLE t (id bigint DEFAULT snowflake_next(), n int, x int DEFAULT folded());
         CREATE TRIGGER before_statement BEFORE INSERT ON t EXECUTE FUNCTION add_id_trigger();
         CREATE TRIGGER before_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION add_id_trigger();
         CREATE TRIGGER after_row AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION add_id_trigger()",
    );
    copy_rows(&mut session, "t");
    session
        .copy_in("COPY t (n) FROM STDIN", "1\nnot a number\n")
        .unwrap_err()
        .assert_matches("22P02", &[]);
    session.execute("ALTER TABLE failed ADD id bigint DEFAULT snowflake_next()");
    for table in tables.into_iter().chain(["t"]) {
        assert_distinct_ids(&mut session, table);
    }
}

#[test]
fn plans_cached_during_copy_stay_volatile() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE audit (id bigint DEFAULT snowflake_next());
         CREATE FUNCTION write_audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO audit DEFAULT VALUES;
             NEW.id := snowflake_next();
             RETURN NEW;
         END $$;
         CREATE TABLE t (id bigint DEFAULT snowflake_next(), n int);
         CREATE TRIGGER write_audit BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION write_audit()",
    );
    copy_rows(&mut session, "t");
    assert_distinct_ids(&mut session, "audit");
    session.execute(&format!(
        "TRUNCATE t; INSERT INTO t (n) SELECT generate_series(1, {ROW_COUNT})"
    ));
    assert_distinct_ids(&mut session, "t");
}

#[test]
fn copy_variant_is_not_dumped_or_callable() {
    let (server, mut session) = start_default_server();
    session.execute("CREATE TABLE t (id bigint DEFAULT snowflake_next(), n int)");
    copy_rows(&mut session, "t");
    let dump = run_checked(&mut server.build_command("pg_dump"));
    assert_contains(&dump, "DEFAULT public.snowflake_next()");
    assert_not_contains(&dump, "in_copy");
    assert_eq!(
        session.query_text("SELECT provolatile FROM pg_proc WHERE proname = 'snowflake_next'"),
        "v"
    );
    session.assert_rows(
        "SELECT oid::regprocedure FROM pg_proc WHERE proname = 'snowflake_internal_next_in_copy'",
        "snowflake_internal_next_in_copy(internal)",
    );
    // No SQL expression has the type internal.
    for argument in ["", "NULL", "NULL::internal", "'1'", "1"] {
        assert_internal_call_fails(&mut session, "snowflake_internal_next_in_copy", argument);
    }
}

#[test]
fn revoke_execute_applies_to_copy() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE t (id bigint DEFAULT snowflake_next(), n int);
         CREATE ROLE loader; GRANT INSERT ON t TO loader; SET ROLE loader",
    );
    assert_in_range(
        measure_wal_bytes_per_row(&mut session, "t"),
        ..MIN_UNBATCHED_WAL_BYTES,
    );
    session.execute(
        "RESET ROLE; REVOKE EXECUTE ON FUNCTION snowflake_next FROM PUBLIC; SET ROLE loader",
    );
    let error = session.copy_in("COPY t (n) FROM STDIN", "1\n").unwrap_err();
    error.assert_matches("42501", &["function snowflake_next"]);
}
