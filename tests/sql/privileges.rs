//! What roles other than a superuser can and cannot do.

use harness::run_checked;

use crate::support::{create_extension_0_1_0, start_default_server};

#[test]
fn unprivileged_role_works_in_any_extension_schema() {
    let (_server, mut session) = start_default_server();
    let script = r#"
        SET search_path = ''; SET ROLE app;
        CREATE TABLE app.t (id serial PRIMARY KEY, n int);
        SELECT EXT.snowflake_convert('app.t', 'id');
        INSERT INTO app.t (n) VALUES (1);
        SELECT id, worker_id, EXT.snowflake_last(), EXT.snowflake_from_text(EXT.snowflake_to_text(id)),
               EXT.snowflake_encode(EXT.snowflake_timestamp(id), 4, 10, sequence),
               EXT.snowflake_min(created_at), EXT.snowflake_max(created_at),
               (SELECT worker_id FROM EXT.snowflake_decode(id, 'default')),
               (SELECT mode FROM EXT.snowflake_status)
        FROM app.t, EXT.snowflake_decode(id)
        WHERE EXT.snowflake_between(id, now() - interval '1 hour', 'infinity')"#;
    session.execute(
        r#"DROP EXTENSION snowflake; CREATE ROLE app; CREATE SCHEMA AUTHORIZATION app;
           CREATE SCHEMA "Odd ""one"""; CREATE SCHEMA moved;
           GRANT USAGE ON SCHEMA "Odd ""one""", moved TO app;
           CREATE EXTENSION snowflake SCHEMA "Odd ""one""""#,
    );
    for schema in [r#""Odd ""one""""#, "moved"] {
        session.execute(&format!("ALTER EXTENSION snowflake SET SCHEMA {schema}"));
        let output = session.query_text(&script.replace("EXT", schema));
        let id = session.query_i64("SELECT id FROM app.t");
        let min_id = (id >> 22) << 22;
        let max_id = min_id + (1 << 22) - 1;
        let expected = format!("{id}|10|{id}|{id}|{id}|{min_id}|{max_id}|10|fixed");
        assert_eq!(output.lines().last(), Some(&*expected));
        assert_eq!(
            session.copy_in("COPY app.t (n) FROM STDIN", "1\n2\n"),
            Ok(2)
        );
        session.execute("RESET ROLE; DROP TABLE app.t");
    }
}

#[test]
fn database_owner_creates_restores_and_drops_extension() {
    let (server, mut session) = start_default_server();
    session.execute("CREATE ROLE app LOGIN CREATEDB PASSWORD 'app'");
    let run_as_app = |program: &str, arguments: &[&str]| {
        let mut command = server.build_command(program);
        run_checked(
            command
                .env("PGUSER", "app")
                .env("PGPASSWORD", "app")
                .args(arguments),
        )
    };
    let run_sql = |database: &str, sql: &str| {
        run_as_app(
            "psql",
            &["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", database, "-c", sql],
        )
    };
    run_as_app("createdb", &["source"]);
    run_as_app("createdb", &["target"]);
    let id = run_sql(
        "source",
        "CREATE EXTENSION snowflake; CREATE TABLE t (id bigint DEFAULT snowflake_next());
         INSERT INTO t DEFAULT VALUES RETURNING id",
    );
    run_as_app("pg_dump", &["--format=custom", "--file=dump", "source"]);
    run_as_app(
        "pg_restore",
        &["--exit-on-error", "--dbname=target", "dump"],
    );
    assert_eq!(
        run_sql("target", "SELECT id FROM t WHERE id < snowflake_next()"),
        id
    );
    run_sql("target", "DROP EXTENSION snowflake CASCADE");
}

#[test]
fn script_of_release_0_1_0_needs_superuser() {
    let (server, _) = start_default_server();
    // An installation from source leaves the earlier script, whose names other roles can capture.
    let mut session = server.create_database("other");
    create_extension_0_1_0(&mut session);
    session.execute("DROP EXTENSION snowflake; CREATE ROLE app; ALTER DATABASE other OWNER TO app; SET ROLE app");
    session.assert_error(
        "CREATE EXTENSION snowflake VERSION '0.1.0'",
        "42501",
        &["superuser"],
    );
}

#[test]
fn workers_view_requires_pg_monitor() {
    let (_server, mut session) = start_default_server();
    session.execute("LOAD 'snowflake'");
    session.execute("CREATE ROLE app; CREATE ROLE monitor IN ROLE pg_monitor; SET ROLE app");
    for sql in [
        "TABLE snowflake_workers",
        "SELECT snowflake_internal_workers()",
    ] {
        session.assert_error(sql, "42501", &[]);
    }
    session.assert_error("SHOW snowflake.zookeeper", "42501", &[]);
    session.assert_rows("SET ROLE monitor; TABLE snowflake_workers", "");
}

#[test]
fn session_cannot_change_layout() {
    let (_server, mut session) = start_default_server();
    session.execute("LOAD 'snowflake'");
    session.assert_error("SET snowflake.layout = 'twitter'", "55P02", &[]);
}

#[test]
fn revoke_execute_applies_to_overloads() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "REVOKE ALL ON FUNCTION snowflake_next_batch(integer) FROM PUBLIC;
         CREATE ROLE app; SET ROLE app",
    );
    session.assert_error(
        "SELECT snowflake_next_batch(1::int8)",
        "42501",
        &["snowflake_next_batch"],
    );
}
