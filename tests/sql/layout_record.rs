//! The layout that a database records, through dumps, resets and replication.

use std::path::PathBuf;

use harness::{Server, Session, assert_increasing, run_checked, wait_for_value};

use crate::support::{
    DEFAULT_LAYOUT, SELECT_NEXT_ID, TWITTER_LAYOUT, assert_layout_mismatch, build_default_server,
    change_layout_setting, start_default_server, start_twitter_server,
};

const SELECT_LAYOUT: &str = "TABLE snowflake_layout";

/// Objects that decode IDs at each stage of a restore.
const DECODING_OBJECTS: &str = "
    CREATE TABLE orders (
        id bigint PRIMARY KEY DEFAULT snowflake_next()
            CHECK (snowflake_between(id, '2021-01-01Z', 'infinity')),
        created_at timestamptz GENERATED ALWAYS AS (snowflake_timestamp(id)) STORED);
    CREATE INDEX ON orders (snowflake_timestamp(id));
    INSERT INTO orders VALUES (2440808922390531);
    CREATE MATERIALIZED VIEW times AS SELECT snowflake_timestamp(id) AS created_at FROM orders";

fn dump_database(server: &Server, options: &[&str]) -> PathBuf {
    run_checked(
        server
            .build_command("pg_dump")
            .args(options)
            .args(["-f", "dump"]),
    );
    server.directory.join("dump")
}

#[test]
fn restore_into_other_layout_loads_rows_and_blocks_until_setting_matches() {
    let (source, mut source_session) = start_default_server();
    source_session.execute(DECODING_OBJECTS);
    let mut target = start_twitter_server();
    let methods: [(&str, &str, &[&str]); 3] = [
        ("-Fp", "psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f"]),
        ("-Fc", "pg_restore", &["--single-transaction"]),
        ("-Fc", "pg_restore", &["--jobs=2"]),
    ];
    for (index, (format, program, options)) in methods.iter().enumerate() {
        let database = format!("restored_{index}");
        let mut session = target.create_database(&database);
        let dump_path = dump_database(&source, &[format]);
        let mut command = target.build_command(program);
        run_checked(
            command
                .args(["-d", &database])
                .args(*options)
                .arg(dump_path),
        );
        session.assert_rows(
            "TABLE orders",
            "2440808922390531|2021-11-17 09:38:54.195+00",
        );
        session.assert_rows(SELECT_LAYOUT, DEFAULT_LAYOUT);
        assert_layout_mismatch(&mut session);
        session.execute("SET check_function_bodies = off");
        session.assert_error(SELECT_NEXT_ID, "F0S04", &[]);
    }
    // The other databases are not affected.
    target.generate_id();

    change_layout_setting(&mut target, "default");
    for index in 0..methods.len() {
        let mut session = Session::connect(&target.get_url(&format!("restored_{index}"))).unwrap();
        session.assert_rows(
            "SET enable_seqscan = off;
             SELECT id FROM orders JOIN times USING (created_at)
             WHERE snowflake_timestamp(id) = '2021-11-17 09:38:54.195Z'",
            "2440808922390531",
        );
        assert_increasing(&[2440808922390531, session.generate_id()]);
    }
}

#[test]
fn partial_dumps_carry_layout_to_open_sessions() {
    let (source, _) = start_default_server();
    let mut target = start_twitter_server();
    let options = ["--data-only", "--no-comments", "--schema-only"];
    for (index, option) in options.iter().enumerate() {
        let database = format!("restored_{index}");
        let mut session = target.create_database(&database);
        if *option != "--schema-only" {
            session.execute("CREATE EXTENSION snowflake");
            session.generate_id();
        }
        let dump = run_checked(source.build_command("pg_dump").arg(option));
        target.run_psql(&database, &dump);
        assert_layout_mismatch(&mut session);
    }
    change_layout_setting(&mut target, "default");
    for index in 0..options.len() {
        let url = target.get_url(&format!("restored_{index}"));
        Session::connect(&url).unwrap().generate_id();
    }
}

#[test]
fn data_only_restore_with_disabled_triggers_succeeds() {
    let (server, mut session) = start_default_server();
    session.execute(DECODING_OBJECTS);
    let dump_path = dump_database(&server, &["-Fc"]);
    session.execute("TRUNCATE orders");
    run_checked(
        server
            .build_command("pg_restore")
            .args([
                "--data-only",
                "--disable-triggers",
                "--single-transaction",
                "-dpostgres",
            ])
            .arg(dump_path),
    );
    session.assert_rows("SELECT id FROM orders", "2440808922390531");
    session.generate_id();
}

#[test]
fn database_owner_dumps_and_restores_record() {
    let (source, mut source_session) = start_default_server();
    source_session.execute("CREATE ROLE reader");
    let dump = run_checked(
        source
            .build_command("pg_dump")
            .args(["--role=reader", "--data-only"]),
    );
    let target = start_twitter_server();
    let mut session = target.connect();
    session.execute("CREATE ROLE owner; ALTER DATABASE postgres OWNER TO owner");
    target.run_psql("postgres", &format!("SET ROLE owner;\n{dump}"));
    assert_layout_mismatch(&mut session);
}

#[test]
fn record_survives_resets_of_tables_and_sequences() {
    let (server, mut session) = start_default_server();
    // A record that differs from the setting cannot be confused with no record.
    session.execute("UPDATE snowflake_layout SET layout = 'twitter'; CREATE TABLE t (id serial)");
    for command in [
        "SELECT format('TRUNCATE %I RESTART IDENTITY', tablename) FROM pg_tables
         WHERE schemaname = 'public'",
        "SELECT format('ALTER SEQUENCE %I RESTART', sequencename) FROM pg_sequences",
        "SELECT format('SELECT nextval(%L)', sequencename) FROM pg_sequences",
        "SELECT format('SELECT setval(%L, last_value + 1048576) FROM %1$I', sequencename)
         FROM pg_sequences",
        "SELECT format('SELECT setval(%L, 1, false)', sequencename) FROM pg_sequences",
        "SELECT 'COMMENT ON EXTENSION snowflake IS NULL'",
    ] {
        server.run_psql("postgres", &format!("{command} \\gexec"));
        session.assert_rows(SELECT_LAYOUT, TWITTER_LAYOUT);
        assert_layout_mismatch(&mut session);
    }
}

#[test]
fn only_database_owner_records_other_layout() {
    let (server, mut session) = start_default_server();
    session.execute(
        "CREATE ROLE owner; ALTER DATABASE postgres OWNER TO owner; CREATE ROLE app; SET ROLE app",
    );
    let update = "UPDATE snowflake_layout SET layout = 'twitter'";
    let sequence = "'snowflake_internal_layout_code'";
    session.assert_error(update, "42501", &[]);
    session.assert_error(&format!("SELECT setval({sequence}, 1)"), "42501", &[]);
    session.execute(
        "RESET ROLE; GRANT ALL ON ALL TABLES IN SCHEMA public TO app;
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO app; SET ROLE app",
    );
    for sql in [
        update,
        "INSERT INTO snowflake_layout VALUES ('twitter')",
        "SELECT snowflake_internal_record_layout('twitter')",
    ] {
        session.assert_error(sql, "F0S04", &["owner of the database"]);
    }
    let advance_sequence = format!("SELECT nextval({sequence}) FROM generate_series(1, 2)");
    session.assert_error(&advance_sequence, "2200H", &[]);
    session.execute("INSERT INTO snowflake_layout SELECT layout FROM snowflake_status");
    session.assert_rows(SELECT_LAYOUT, DEFAULT_LAYOUT);

    session.execute("SET ROLE owner");
    for (value, sqlstate) in [
        ("NULL", "23502"),
        ("'twiter'", "22S02"),
        ("'baidu'", "22S02"),
    ] {
        let sql = format!("UPDATE snowflake_layout SET layout = {value}");
        session.assert_error(&sql, sqlstate, &[]);
    }
    session.execute(&format!("BEGIN; {SELECT_NEXT_ID}; {update}"));
    session.assert_error(SELECT_NEXT_ID, "F0S04", &[]);
    session.execute("ROLLBACK");
    let mut other_session = server.connect();
    other_session.generate_id();
    session.execute(update);
    session.assert_rows("SELECT current_user", "owner");
    assert_layout_mismatch(&mut other_session);
}

#[test]
fn publication_of_all_tables_feeds_subscriber_without_extension() {
    let server = build_default_server()
        .with_setting("wal_level", "logical")
        .start_with_extension();
    let mut subscriber = server.create_database("subscriber");
    let mut publisher = server.connect();
    publisher.execute(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next());
         CREATE PUBLICATION everything FOR ALL TABLES",
    );
    // A subscription cannot create its slot on its own server.
    publisher.execute("SELECT pg_create_logical_replication_slot('everything', 'pgoutput')");
    subscriber.execute("CREATE TABLE t (id bigint PRIMARY KEY)");
    subscriber.execute(&format!(
        "CREATE SUBSCRIPTION everything CONNECTION '{}' PUBLICATION everything
         WITH (create_slot = false)",
        server.get_url("postgres")
    ));
    let id = publisher.query_text("INSERT INTO t DEFAULT VALUES RETURNING id");
    wait_for_value(
        "the replicated row",
        || subscriber.query_text("TABLE t"),
        |rows| *rows == id,
    );
}
