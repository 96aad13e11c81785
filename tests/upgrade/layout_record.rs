//! The layout record of release 0.1.0, in dumps, updates and `pg_upgrade`.

use harness::{Session, read_project_file, run_checked};

use crate::support::{
    DEFAULT_LAYOUT, TWITTER_LAYOUT, assert_layout_mismatch, build_default_server,
    change_layout_setting, create_extension_0_1_0, run_pg_upgrade, start_default_server,
    start_twitter_server,
};

const RECORD_TWITTER_LAYOUT: &str = "UPDATE snowflake_layout SET layout = 'twitter'";

#[test]
fn dump_from_0_1_0_records_its_layout() {
    let mut server = start_twitter_server();
    server.run_psql(
        "postgres",
        &read_project_file("tests/data/release-0.1.0/dump.sql"),
    );
    assert_layout_mismatch(&mut server.connect());
    change_layout_setting(&mut server, "default");
    server.connect().assert_rows(
        "SET enable_seqscan = off;
         SELECT id FROM orders WHERE snowflake_timestamp(id) = '2021-11-17 09:38:54.195Z'",
        "2440808922390531",
    );
}

#[test]
fn update_carries_record() {
    let (server, _) = start_default_server();
    for (database, statement, expected_layout) in [
        ("unchanged", "", DEFAULT_LAYOUT),
        ("truncated", "TRUNCATE snowflake_layout", DEFAULT_LAYOUT),
        ("mismatched", RECORD_TWITTER_LAYOUT, TWITTER_LAYOUT),
    ] {
        let mut session = server.create_database(database);
        create_extension_0_1_0(&mut session);
        session.execute(statement);
        for statement in ["", "ALTER EXTENSION snowflake UPDATE"] {
            session.execute(statement);
            if expected_layout == DEFAULT_LAYOUT {
                session.generate_id();
            } else {
                assert_layout_mismatch(&mut session);
            }
        }
        session.assert_rows("TABLE snowflake_layout", expected_layout);
        session.assert_rows(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
            "",
        );
        session.execute(RECORD_TWITTER_LAYOUT);
        assert_layout_mismatch(&mut session);
    }
}

#[test]
fn update_keeps_table_that_user_objects_depend_on() {
    let (server, mut session) = start_default_server();
    session.execute("DROP EXTENSION snowflake");
    create_extension_0_1_0(&mut session);
    session.execute("CREATE VIEW mine AS TABLE snowflake_layout; ALTER EXTENSION snowflake UPDATE");
    server.wait_for_log("renamed to snowflake_layout_old");
    let mut restored_session = server.create_database("restored");
    server.run_psql(
        "restored",
        &run_checked(&mut server.build_command("pg_dump")),
    );
    restored_session.assert_rows("TABLE mine", DEFAULT_LAYOUT);
    session.execute("DROP TABLE snowflake_layout_old CASCADE");
}

#[test]
fn pg_upgrade_carries_record_of_each_release() {
    let (mut old_server, mut session) = start_default_server();
    let mut old_session = old_server.create_database("release_0_1_0");
    create_extension_0_1_0(&mut old_session);
    for session in [&mut session, &mut old_session] {
        session.execute(
            "CREATE TABLE t (id bigint CHECK (snowflake_between(id, '2021-01-01Z', 'infinity')));
             CREATE INDEX ON t (snowflake_timestamp(id))",
        );
    }
    old_server.stop();
    let mut new_server = build_default_server().with_setting("snowflake.layout", "twitter");
    run_pg_upgrade(&old_server, &new_server);
    new_server.start();
    for database in ["postgres", "release_0_1_0"] {
        let mut session = Session::connect(&new_server.get_url(database)).unwrap();
        session.assert_rows("TABLE snowflake_layout", DEFAULT_LAYOUT);
        assert_layout_mismatch(&mut session);
    }
}
