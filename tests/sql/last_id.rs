//! `snowflake_last()` returns the session's latest ID or raises an error, as `lastval()` does.

use harness::Session;

use crate::support::{
    assert_contains, assert_not_contains, build_default_server, start_default_server,
};

const SELECT_LAST_ID: &str = "SELECT snowflake_last()";

fn enable_parallel_plans(session: &mut Session) {
    session.execute(
        "CREATE TABLE IF NOT EXISTS numbers AS SELECT generate_series(1, 20000) n;
         SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
         SET min_parallel_table_scan_size = 0",
    );
}

#[test]
fn discard_resets_last_id_as_it_resets_lastval() {
    let (_server, mut session) = start_default_server();
    session.execute("CREATE SEQUENCE counter");
    for (statement, is_reset) in [
        ("DISCARD ALL", true),
        ("DISCARD SEQUENCES", true),
        ("DO 'BEGIN EXECUTE ''DISCARD SEQUENCES''; END'", true),
        ("DISCARD PLANS", false),
        ("DISCARD TEMP", false),
        ("RESET ALL", false),
        // DISCARD ALL fails in a transaction block.
        ("BEGIN; DISCARD ALL", false),
    ] {
        let id = session.query_text("SELECT snowflake_next() WHERE nextval('counter') > 0");
        let _ = session.try_query(statement);
        session.execute("ROLLBACK");
        assert_eq!(session.try_query("SELECT lastval()").is_err(), is_reset);
        if is_reset {
            session.assert_error(SELECT_LAST_ID, "55S04", &[]);
        } else {
            session.assert_rows(SELECT_LAST_ID, &id);
        }
    }
}

#[test]
fn last_id_includes_parallel_workers() {
    let (_server, mut session) = start_default_server();
    enable_parallel_plans(&mut session);
    session.execute(
        "CREATE FUNCTION opaque() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql
             AS 'BEGIN RETURN snowflake_next(); END'",
    );
    for call in [
        "snowflake_next()",
        "opaque()",
        "(snowflake_next_batch(2))[2]",
    ] {
        let query = format!("SELECT max({call}) FROM numbers");
        assert_contains(&session.query_text(&format!("EXPLAIN {query}")), "Partial");
        for has_leader in ["on", "off"] {
            session.execute(&format!("SET parallel_leader_participation = {has_leader}"));
            for transaction_command in ["BEGIN", "COMMIT"] {
                session.execute(transaction_command);
                session.generate_id();
                let max_id = session.query_text(&query);
                session.assert_rows(SELECT_LAST_ID, &max_id);
            }
        }
    }

    let id = session.generate_id();
    session.execute("SELECT count(*) FROM numbers");
    assert_eq!(session.query_i64(SELECT_LAST_ID), id);
    let query = "SELECT snowflake_next(), snowflake_last() FROM numbers";
    assert_not_contains(&session.query_text(&format!("EXPLAIN {query}")), "Gather");
    session.assert_columns_equal(query);
}

#[test]
fn ids_of_parallel_workers_do_not_reach_other_clients() {
    let server = build_default_server()
        .with_setting("max_connections", 8)
        .start_with_extension();
    let mut other_session = server.connect();
    let generate_in_workers = "SELECT max(snowflake_next()) FROM numbers";
    // There are more sessions than max_connections, so they reuse process entries.
    for _ in 0..12 {
        let mut session = server.connect();
        session.assert_error(SELECT_LAST_ID, "55S04", &[]);
        enable_parallel_plans(&mut session);
        session.execute("SET parallel_leader_participation = off");
        session.execute(&format!("BEGIN; {generate_in_workers} WHERE n = 1"));
        session.execute("DISCARD SEQUENCES");
        session.assert_error(SELECT_LAST_ID, "55S04", &[]);
        session.execute(&format!("ROLLBACK; {generate_in_workers} WHERE n = 1"));
    }
    other_session.assert_error(SELECT_LAST_ID, "55S04", &[]);
}
