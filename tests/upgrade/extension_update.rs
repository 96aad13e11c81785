//! `ALTER EXTENSION snowflake UPDATE` from each script in sql/releases.

use std::collections::BTreeSet;
use std::fs;

use harness::{Session, assert_increasing, read_pg_config, read_project_file};

use super::list_frozen_versions;
use crate::support::{
    CURRENT_VERSION, assert_contains, assert_not_contains, create_frozen_extension,
    start_default_server,
};

/// Objects that depend on each public function and view, so an update that drops one fails.
const USER_OBJECTS: &str = "
    CREATE TABLE orders (
        id bigint PRIMARY KEY DEFAULT snowflake_next()
            CHECK (snowflake_between(id, '2025-01-01Z', 'infinity')),
        code text GENERATED ALWAYS AS (snowflake_to_text(id)) STORED);
    CREATE INDEX ON orders (snowflake_timestamp(id));
    CREATE VIEW decoded AS
        SELECT id, decoded.*, snowflake_from_text(code) AS parsed_id,
               snowflake_encode(created_at, datacenter_id, worker_id, sequence) AS encoded_id,
               snowflake_min(created_at) AS min_id, snowflake_max(created_at) AS max_id
        FROM orders, snowflake_decode(id) AS decoded;
    CREATE VIEW with_layout AS
        SELECT (snowflake_decode(id, layout)).worker_id, snowflake_timestamp(id, layout) AS at,
               snowflake_encode(now(), 0, 0, 0, layout) AS encoded_id,
               snowflake_min(now(), layout) AS min_id, snowflake_max(now(), layout) AS max_id
        FROM orders, snowflake_layout;
    CREATE VIEW generated AS SELECT snowflake_next_batch(2) AS batch, snowflake_last() AS last;
    CREATE VIEW status AS TABLE snowflake_status;
    CREATE VIEW workers AS TABLE snowflake_workers;
    CREATE TABLE legacy (id serial);
    CREATE VIEW conversion AS SELECT * FROM snowflake_convert('legacy', 'id', dry_run => true)";

fn describe_catalog(session: &mut Session) -> BTreeSet<String> {
    let description = session.query_text(include_str!("catalog.sql"));
    assert_not_contains(&description, ": UNSUPPORTED:");
    assert_contains(&description, "function snowflake_next(): definition:");
    description.lines().map(String::from).collect()
}

/// Inserts a row and reads every view of `USER_OBJECTS`.
#[track_caller]
fn check_user_objects(session: &mut Session) {
    let previous_id = session.query_i64("SELECT coalesce(max(id), 0) FROM orders");
    let id = session.query_i64("INSERT INTO orders DEFAULT VALUES RETURNING id");
    assert_increasing(&[previous_id, id]);
    session.assert_columns_equal(
        "SELECT (parsed_id, encoded_id, worker_id), (id, id, 10) FROM decoded",
    );
    session.assert_rows("SELECT mode, worker_id FROM status", "fixed|10");
    session.execute(
        "TABLE decoded; TABLE with_layout; TABLE generated; TABLE workers; TABLE conversion",
    );
}

#[test]
fn updated_catalog_matches_fresh_install() {
    let (server, mut fresh_session) = start_default_server();
    let expected_lines = describe_catalog(&mut fresh_session);
    for (index, version) in list_frozen_versions().iter().enumerate() {
        // If the current version is frozen, its script must not replace the one that was built.
        let is_current = version == CURRENT_VERSION;
        let installed_version = if is_current { "frozen" } else { version };
        let mut session = server.create_database(&format!("release_{index}"));
        create_frozen_extension(&mut session, version, installed_version);
        session.execute(USER_OBJECTS);
        // The new library must work with the old SQL objects until the update.
        check_user_objects(&mut session);
        if !is_current {
            session.execute("ALTER EXTENSION snowflake UPDATE");
            session.assert_rows(
                "SELECT extversion FROM pg_extension WHERE extname = 'snowflake'",
                CURRENT_VERSION,
            );
            check_user_objects(&mut session);
        }

        let actual_lines = describe_catalog(&mut session);
        let differences: Vec<String> = expected_lines
            .symmetric_difference(&actual_lines)
            .map(|line| {
                let marker = if expected_lines.contains(line) {
                    '-'
                } else {
                    '+'
                };
                format!("{marker} {line}")
            })
            .collect();
        assert!(
            differences.is_empty(),
            "the catalog of a fresh install (-) differs from that of {version} after update (+):\n{}",
            differences.join("\n")
        );
    }
}

#[test]
fn built_script_equals_frozen_script_of_same_version() {
    let name = format!("snowflake--{CURRENT_VERSION}.sql");
    let is_frozen = list_frozen_versions().contains(&CURRENT_VERSION.into());
    let unreleased_heading = format!("## {CURRENT_VERSION} (unreleased)");
    if !is_frozen {
        return assert_contains(&read_project_file("CHANGELOG.md"), &unreleased_heading);
    }
    let built_path = format!("{}/extension/{name}", read_pg_config("--sharedir"));
    assert!(
        fs::read_to_string(built_path).unwrap()
            == read_project_file(&format!("sql/releases/{name}")),
        "sql/src differs from sql/releases/{name}. If {CURRENT_VERSION} is released, start the next \
         version. Otherwise run `make freeze` again."
    );
}

#[test]
fn pgxn_metadata_has_current_version() {
    assert_contains(
        &read_project_file("META.json"),
        &format!(r#""version": "{CURRENT_VERSION}""#),
    );
}
