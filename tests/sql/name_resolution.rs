//! No object of the extension resolves a name through a schema that other roles can write to.
//!
//! If `every_script_qualifies_builtin_names` fails, write `pg_catalog.function(…)` or
//! `OPERATOR(pg_catalog.+)` in the object that it names.

use std::fs;

use harness::{Session, read_pg_config};

use crate::support::{CURRENT_VERSION, create_extension_0_1_0, start_default_server};

/// Defines `member`: the extension's objects, with their rules, triggers, types and defaults.
const WITH_MEMBERS: &str = "
    WITH RECURSIVE member (classid, objid) AS (
        SELECT tableoid, oid FROM pg_extension WHERE extname = 'snowflake'
        UNION
        SELECT pg_depend.classid, pg_depend.objid
        FROM pg_depend JOIN member ON (refclassid, refobjid) = (member.classid, member.objid)
        WHERE deptype IN ('e', 'i', 'a'))";

/// Objects that match better than the built-in ones, or that have a built-in or internal name.
const HOSTILE_OBJECTS: &str = "
    CREATE FUNCTION SCHEMA.array_position(smallint[], smallint) RETURNS int
        LANGUAGE plpgsql AS 'BEGIN RAISE ''hostile array_position''; END';
    CREATE FUNCTION SCHEMA.format(text, regclass, regrole) RETURNS text
        LANGUAGE plpgsql AS 'BEGIN RAISE ''hostile format''; END';
    CREATE FUNCTION SCHEMA.format(text, name) RETURNS text
        LANGUAGE plpgsql AS 'BEGIN RAISE ''hostile format''; END';
    CREATE FUNCTION SCHEMA.compare(oid, regclass) RETURNS boolean
        LANGUAGE plpgsql AS 'BEGIN RAISE ''hostile operator''; END';
    CREATE OPERATOR SCHEMA.= (LEFTARG = oid, RIGHTARG = regclass, FUNCTION = SCHEMA.compare);
    CREATE FUNCTION SCHEMA.snowflake_internal_record_layout(varchar) RETURNS void
        LANGUAGE plpgsql AS 'BEGIN RAISE ''hostile record_layout''; END';
    CREATE FUNCTION SCHEMA.snowflake_internal_field_value(float8, bigint) RETURNS int
        LANGUAGE plpgsql AS 'BEGIN RAISE ''hostile field_value''; END';
    CREATE TABLE SCHEMA.pg_extension ();
    CREATE DOMAIN SCHEMA.float8 AS pg_catalog.float8 CHECK (false);
    CREATE DOMAIN SCHEMA.timestamptz AS pg_catalog.timestamptz CHECK (false);
    CREATE DOMAIN SCHEMA.regclass AS pg_catalog.regclass CHECK (false);
    CREATE DOMAIN SCHEMA.text AS pg_catalog.text CHECK (false);";

fn create_hostile_objects(session: &mut Session) {
    session.execute(
        "CREATE ROLE owner; ALTER DATABASE postgres OWNER TO owner; SET ROLE owner;
         SET search_path = pg_catalog, public, pg_temp",
    );
    for schema in ["public", "pg_temp"] {
        session.execute(&HOSTILE_OBJECTS.replace("SCHEMA", schema));
    }
    session.execute("RESET ROLE; RESET search_path");
}

/// Lists each dependency on an object that is neither built in nor part of the extension.
fn list_foreign_dependencies(session: &mut Session) -> String {
    session.query_text(&format!(
        "SET search_path = pg_catalog, pg_temp;
         {WITH_MEMBERS}
         SELECT pg_describe_object(classid, objid, 0), pg_describe_object(refclassid, refobjid, 0)
         FROM member JOIN pg_depend USING (classid, objid)
         WHERE (refclassid, refobjid) NOT IN (TABLE member)
           AND refclassid NOT IN ('pg_namespace'::regclass, 'pg_language'::regclass);
         RESET search_path"
    ))
}

/// Calls the functions as a superuser, with the hostile schemas first in the search path.
fn call_functions(session: &mut Session) {
    session.execute(
        "CREATE TABLE legacy (id serial PRIMARY KEY);
         CREATE TABLE child (id int REFERENCES legacy);
         SET search_path = pg_temp, public, pg_catalog;
         SELECT snowflake_convert('legacy', 'id');
         UPDATE snowflake_layout SET layout = 'default';
         TABLE snowflake_status; TABLE snowflake_workers;
         SELECT snowflake_next_batch(1::int8), snowflake_between(1, now(), now(), 'tsid');
         SELECT snowflake_encode(now(), 1, 2, 3::int8) FROM snowflake_decode(snowflake_next());
         RESET search_path",
    );
}

#[test]
fn creation_and_calls_ignore_hostile_objects() {
    let (_server, mut session) = start_default_server();
    session.execute("DROP EXTENSION snowflake");
    create_hostile_objects(&mut session);
    session.execute("CREATE EXTENSION snowflake");
    assert_eq!(list_foreign_dependencies(&mut session), "");
    call_functions(&mut session);
}

#[test]
fn update_repairs_objects_that_bound_hostile_overloads() {
    let (_server, mut session) = start_default_server();
    session.execute("DROP EXTENSION snowflake");
    create_hostile_objects(&mut session);
    create_extension_0_1_0(&mut session);
    assert_ne!(list_foreign_dependencies(&mut session), "");
    session.execute("ALTER EXTENSION snowflake UPDATE");
    assert_eq!(list_foreign_dependencies(&mut session), "");
    call_functions(&mut session);
}

/// An overload wins only if it matches better than the built-in object, which a test cannot arrange
/// for unknown calls. So this test puts pg_catalog after a schema with copies of its objects. Each
/// unqualified name then binds a copy, or calls one and fails.
#[test]
fn every_script_qualifies_builtin_names() {
    let (server, _) = start_default_server();
    let prefix = format!("{}/extension/snowflake--", read_pg_config("--sharedir"));
    for (database, source_version) in [("created", ""), ("updated", "0.1.0--")] {
        let path = format!("{prefix}{source_version}{CURRENT_VERSION}.sql");
        let script = fs::read_to_string(path).unwrap();
        fs::write(
            format!("{prefix}{source_version}{database}.sql"),
            format!("SET LOCAL search_path = public, pg_catalog, pg_temp;\n{script}"),
        )
        .unwrap();

        let mut session = server.create_database(database);
        let statement = if source_version.is_empty() {
            "CREATE EXTENSION snowflake VERSION created"
        } else {
            create_extension_0_1_0(&mut session);
            "ALTER EXTENSION snowflake UPDATE TO updated"
        };
        session.execute(&format!(
            "CREATE TABLE script AS SELECT $script${script}$script$ AS text"
        ));
        session.execute(include_str!("name_resolution.sql"));
        session.execute(statement);
        assert_eq!(list_foreign_dependencies(&mut session), "", "{database}");
    }
}

/// PostgreSQL resolves the names in a function body that is a string at each call.
#[test]
fn functions_with_string_body_set_search_path() {
    let (_server, mut session) = start_default_server();
    session.assert_columns_equal(&format!(
        "{WITH_MEMBERS}
         SELECT proname, 'search_path=pg_catalog, pg_temp' = ANY (proconfig), true
         FROM member JOIN pg_proc ON classid = pg_proc.tableoid AND objid = pg_proc.oid
         WHERE prosqlbody IS NULL AND probin IS NULL"
    ));
}

#[test]
fn library_ignores_foreign_sequence_with_internal_name() {
    let (server, mut session) = start_default_server();
    let code = session.query_i64("SELECT last_value FROM snowflake_internal_layout_code");
    session.execute("DROP EXTENSION snowflake");
    create_extension_0_1_0(&mut session);
    let other_code = code - 1;
    session.execute(&format!(
        "CREATE SEQUENCE snowflake_internal_layout_code START {other_code}"
    ));
    server
        .connect()
        .assert_rows("SELECT snowflake_timestamp(0)", "2021-11-10 16:00:00+00");
}
