//! The takeover from pgEdge's extension in docs/migration.md.

use std::fs;

use harness::{find_code_blocks, read_pg_config, read_project_file};

use crate::support::build_default_server;

pub const HEADING: &str = "### pgEdge's extension";

/// A database after pgEdge's conversion, which turns an identity off by updating the catalog.
const USER_OBJECTS: &str = "
    CREATE TABLE serial_key (id bigserial PRIMARY KEY);
    ALTER TABLE serial_key ALTER id SET DEFAULT snowflake.nextval('serial_key_id_seq');
    CREATE TABLE identity_key (id bigint GENERATED ALWAYS AS IDENTITY);
    UPDATE pg_attribute SET attidentity = '' WHERE attrelid = 'identity_key'::regclass;
    ALTER TABLE identity_key ALTER id SET DEFAULT snowflake.nextval('identity_key_id_seq');
    CREATE TABLE nullable (id bigint DEFAULT snowflake.nextval());
    CREATE TABLE expression (id text DEFAULT 'x' || snowflake.nextval());
    CREATE VIEW decoded AS
        SELECT snowflake.get_epoch(id), snowflake.get_node(id), snowflake.get_count(id),
               snowflake.format(id)
        FROM serial_key;
    INSERT INTO serial_key DEFAULT VALUES";

#[test]
fn takeover_keeps_views_and_stores_no_null() {
    // The stand-in is a version of this extension, because it must have the same name.
    let prefix = format!(
        "{}/extension/snowflake--pgedge",
        read_pg_config("--sharedir")
    );
    fs::write(
        format!("{prefix}.control"),
        "relocatable = false\nschema = snowflake",
    )
    .unwrap();
    fs::write(format!("{prefix}.sql"), include_str!("takeover.sql")).unwrap();
    let mut server = build_default_server().with_setting("snowflake.layout", "epoch=2023-01-01");
    server.start();
    let mut session = server.connect();
    session.execute(&format!(
        "CREATE EXTENSION snowflake VERSION pgedge; {USER_OBJECTS}"
    ));

    let page = read_project_file("docs/migration.md");
    let steps = find_code_blocks(page.split_once(HEADING).unwrap().1, "sql");
    let [removal, installation, conversion] = steps.as_slice() else {
        panic!("expected three SQL blocks: {steps:?}");
    };
    let inserts = ["serial_key", "identity_key", "nullable", "expression"]
        .map(|table| format!("INSERT INTO {table} DEFAULT VALUES RETURNING ltrim(id::text, 'x')"));

    server.run_psql("postgres", removal);
    for insert in &inserts {
        session.assert_error(insert, "P0001", &["being replaced"]);
    }
    // The functions of pgEdge's release 2.6.0 return these three values.
    session.assert_rows("TABLE decoded", "1713182850.175|1|5|1");

    for step in [installation, conversion] {
        server.run_psql("postgres", step);
        for insert in &inserts {
            let id = session.query_text(insert);
            session.assert_rows("SELECT snowflake_last()", &id);
        }
    }
    session.assert_rows(
        "SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM information_schema.columns
         WHERE column_default = 'snowflake_next()'",
        "identity_key nullable serial_key",
    );
    session.assert_rows(
        "SELECT sequencename FROM pg_sequences WHERE sequencename LIKE '%key%'",
        "",
    );
    session.assert_rows(
        "SELECT get_node FROM decoded ORDER BY get_epoch",
        "1\n138\n138",
    );
}
