//! The SQL examples in README.md and docs/.

use harness::{
    Server, Session, ZooKeeper, assert_increasing, find_code_blocks, list_project_directory,
    parse_code_blocks, read_project_file,
};

use crate::frameworks::FRAMEWORKS_PAGE;
use crate::support::{assert_contains, start_default_server};

const EXAMPLE_ZOOKEEPER: &str = "zk1,zk2,zk3";
const MIGRATION_PAGE: &str = "docs/migration.md";
const PARTITIONING_PAGE: &str = "docs/partitioning.md";
const PARTMAN_HEADING: &str = "## With pg_partman";

fn list_pages() -> Vec<String> {
    let mut paths = list_project_directory("docs", ".md");
    paths.push("README.md".into());
    paths
}

fn normalize_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs the `sql` blocks of `markdown`. Their output must contain each line of its `text` blocks.
#[track_caller]
fn run_examples(server: &Server, markdown: &str) {
    let script = find_code_blocks(markdown, "sql").concat();
    assert!(!script.is_empty(), "no SQL example in:\n{markdown}");
    let output = normalize_whitespace(&server.run_psql("postgres", &script));
    for line in find_code_blocks(markdown, "text").concat().lines() {
        assert_contains(&output, &normalize_whitespace(line));
    }
}

fn start_server_with_examples(markdown: &str) -> (Server, Session) {
    let (server, session) = start_default_server();
    run_examples(&server, markdown);
    (server, session)
}

/// No test runs a block with an unknown tag, such as `SQL` or `pgsql`.
#[test]
fn code_blocks_have_known_tags() {
    let mut unknown_blocks = Vec::new();
    for path in list_pages() {
        for block in parse_code_blocks(&read_project_file(&path)) {
            let is_known = match block.tag.as_str() {
                "sql" | "text" | "ini" | "sh" | "mermaid" => true,
                "python" => ["docs/clients.md", FRAMEWORKS_PAGE].contains(&path.as_str()),
                "java" | "javascript" => path == "docs/clients.md",
                "ruby" | "typescript" | "prisma" => path == FRAMEWORKS_PAGE,
                // An untagged block is preformatted text, unless it contains a statement.
                "" => !block.code.contains(";\n"),
                _ => false,
            };
            if !is_known {
                unknown_blocks.push(format!("{path}, tag {:?}:\n{}", block.tag, block.code));
            }
        }
    }
    assert!(
        unknown_blocks.is_empty(),
        "unknown tags:\n{}",
        unknown_blocks.join("\n")
    );
}

#[test]
fn sql_examples_print_documented_output() {
    let mut tested_page_count = 0;
    for path in list_pages() {
        let page = read_project_file(&path);
        let examples = find_code_blocks(&page, "sql");
        let has_separate_test =
            [FRAMEWORKS_PAGE, MIGRATION_PAGE, PARTITIONING_PAGE].contains(&path.as_str());
        if examples.is_empty() || has_separate_test {
            continue;
        }
        let zookeeper = ZooKeeper::create_shared_chroot().to_string();
        let page = page.replace(EXAMPLE_ZOOKEEPER, &zookeeper);
        // A page that configures the server starts from a stock server.
        let mut server = Server::default().with_preloading(false);
        if !examples.concat().contains("ALTER SYSTEM SET snowflake.") {
            server.set_setting("snowflake.zookeeper", zookeeper);
        }
        server.start();
        if !examples.concat().contains("CREATE EXTENSION snowflake") {
            server.connect().execute("CREATE EXTENSION snowflake");
        }
        println!("running the examples of {path}");
        run_examples(&server, &page);
        tested_page_count += 1;
    }
    assert_ne!(tested_page_count, 0);
}

#[test]
fn backfill_preserves_row_order_and_timestamps() {
    let page = read_project_file(MIGRATION_PAGE);
    let (first_sections, _) = page.split_once(super::takeover::HEADING).unwrap();
    let (_server, mut session) = start_server_with_examples(first_sections);
    let ids = session
        .query_ids("SELECT array_agg(id ORDER BY created_at, key) FROM events")
        .unwrap();
    assert_increasing(&[vec![0], ids].concat());
    session.assert_rows(
        "SELECT max(snowflake_timestamp(id) - created_at) FROM events
         WHERE created_at > '2022-01-01'",
        "00:00:00.001",
    );
    session.assert_rows(
        "SELECT DISTINCT (snowflake_decode(id)).datacenter_id FROM events",
        "31",
    );
}

#[test]
fn takeover_settings_avoid_ids_of_previous_generator() {
    let mut server = Server::with_fixed_worker_id(1);
    for line in find_code_blocks(&read_project_file(MIGRATION_PAGE), "ini")
        .concat()
        .lines()
    {
        let (name, value) = line.split_once(" = ").unwrap();
        server.set_setting(name, value.trim_matches('\''));
    }
    let server = server.start_with_extension();
    let mut session = server.connect();
    session.execute("CREATE TABLE t AS SELECT unnest(snowflake_next_batch(100000)) AS id");
    // The previous generator continues to use worker ids 0 to 31 in the same milliseconds.
    session.assert_rows(
        "SELECT id, snowflake_timestamp(id), previous.*
         FROM t, snowflake_decode(id, 'pgedge') AS previous
         WHERE (created_at = snowflake_timestamp(id) AND worker_id > 31) IS NOT TRUE LIMIT 10",
        "",
    );
    session.assert_rows("SELECT count(*) FROM t", "100000");
}

#[test]
fn native_retention_drops_old_months_and_keeps_serial_ids() {
    let page = read_project_file(PARTITIONING_PAGE);
    let (native_section, _) = page.split_once(PARTMAN_HEADING).unwrap();
    let (_server, mut session) = start_server_with_examples(native_section);
    session.execute("CALL maintain_orders('1 year', now() + interval '11 months')");
    session.assert_rows("SELECT count(*) FROM orders", "2");
    session.execute("CALL maintain_orders('1 year', now() + interval '14 months')");
    session.assert_rows("SELECT id FROM orders", "42");
}

#[test]
#[ignore = "requires pg_partman, which only an installation from apt has"]
fn partman_retention_detaches_old_days_and_keeps_serial_ids() {
    let (server, mut session) = start_default_server();
    let partman_version = session.query_text(
        "SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'",
    );
    assert!(!partman_version.is_empty(), "pg_partman is not installed");
    let partition_type = if partman_version.starts_with('4') {
        "'native'"
    } else {
        "'range'"
    };
    let page = read_project_file(PARTITIONING_PAGE);
    let (_, partman_section) = page.split_once(PARTMAN_HEADING).unwrap();
    run_examples(
        &server,
        &partman_section.replace("'native'", partition_type),
    );
    session.assert_rows("SELECT id FROM readings_default", "42");
    for day_count in [12, 24, 36] {
        session.execute(&format!(
            "INSERT INTO readings VALUES (snowflake_min(now() + '{day_count} days'), 9)"
        ));
        session.execute("SELECT partman.run_maintenance()");
    }
    session.assert_rows(
        "SELECT array_agg(value ORDER BY id) FROM readings",
        "{2.5,9,9,9}",
    );
}
