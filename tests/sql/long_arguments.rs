//! A long argument is rejected before it is converted, detoasted or copied.

use std::fs;

use harness::{Server, Session, build_unprivileged_command, run_checked};

use crate::support::{assert_in_range, start_default_server};

const ARGUMENT_BYTES: u64 = 30_000_000;

/// Lets the backend of `session` allocate only `byte_count` more bytes.
fn limit_memory(session: &mut Session, byte_count: u64) {
    let pid = session.query_text("SELECT pg_backend_pid()");
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let (_, rest) = status.split_once("VmSize:").unwrap();
    let size_kb: u64 = rest.split_whitespace().next().unwrap().parse().unwrap();
    let limit = format!("--as={}:", size_kb * 1024 + byte_count);
    run_checked(build_unprivileged_command("prlimit").args(["--pid", &pid, &limit]));
}

fn connect_to_latin1_database(server: &Server) -> Session {
    server
        .connect()
        .execute("CREATE DATABASE latin1 ENCODING LATIN1 TEMPLATE template0");
    let mut session = Session::connect(&server.get_url("latin1")).unwrap();
    session.execute("CREATE EXTENSION snowflake; SET jit = off");
    session
}

#[test]
fn long_text_is_rejected_within_memory_limit() {
    let (server, _) = start_default_server();
    let mut session = connect_to_latin1_database(&server);
    let long_text = format!("repeat(chr(233), {ARGUMENT_BYTES})");
    session.execute(&format!(
        "CREATE TABLE t (compressed text, out_of_line text);
         ALTER TABLE t ALTER out_of_line SET STORAGE EXTERNAL;
         INSERT INTO t SELECT {long_text}, {long_text}"
    ));
    // A call of each function that has a text parameter, with LONG as that argument.
    let calls = session.query_text(
        "SELECT format('%s(%s)', proname, string_agg(
                    CASE type WHEN 'text'::regtype THEN 'LONG'
                              WHEN 'timestamptz'::regtype THEN 'now()'
                              ELSE format('1::%s', type::regtype) END, ', ' ORDER BY position))
         FROM pg_proc, unnest(proargtypes) WITH ORDINALITY AS argument (type, position)
         WHERE proname LIKE 'snowflake%' AND 'text'::regtype = ANY (proargtypes)
         GROUP BY pg_proc.oid, proname",
    );
    assert_in_range(calls.lines().count(), 10..);

    // `repeat` needs memory for the value, and a subquery argument can be evaluated twice.
    for (argument, spare_bytes) in [
        ("compressed", ARGUMENT_BYTES / 2),
        ("out_of_line", ARGUMENT_BYTES / 2),
        (
            &format!("repeat(chr(233), (SELECT {ARGUMENT_BYTES}))"),
            ARGUMENT_BYTES * 5 / 2,
        ),
    ] {
        limit_memory(&mut session, spare_bytes);
        for call in calls.lines() {
            let is_id_text = call.starts_with("snowflake_from_text");
            session.assert_error(
                &format!("SELECT {} FROM t", call.replace("LONG", argument)),
                if is_id_text { "22S04" } else { "22S02" },
                &[&format!("{ARGUMENT_BYTES} bytes")],
            );
        }
    }
    session.assert_error("SELECT snowflake_timestamp(1, chr(233))", "22S02", &[]);
}

#[test]
fn large_array_is_rejected_within_memory_limit() {
    let (server, _) = start_default_server();
    let mut session = connect_to_latin1_database(&server);
    session.execute(&format!(
        "CREATE TABLE t AS SELECT ARRAY[repeat(chr(233), {ARGUMENT_BYTES})] AS long_element,
                                  array_fill(NULL::text, '{{5000000}}') AS many_nulls,
                                  array_fill('s'::name, '{{500000}}') AS many_names"
    ));
    limit_memory(&mut session, ARGUMENT_BYTES / 2);
    for function in ["snowflake_check_conversion", "snowflake_convert_database"] {
        for (parameter, column) in [
            ("schemas", "many_names"),
            ("exclude", "long_element"),
            ("include_columns", "many_nulls"),
            ("ignore", "long_element"),
        ] {
            let sql = format!("SELECT {function}({parameter} => {column}) FROM t");
            session.assert_error(&sql, "22023", &[parameter, "10000 elements"]);
        }
    }
}
