//! `snowflake_next`, `snowflake_next_batch` and `snowflake_last`.

use harness::{
    LoadGenerator, Server, Session, assert_increasing, assert_unique, decode_unix_ms, read_unix_ms,
    sleep_ms,
};

use crate::support::{
    assert_contains, assert_in_range, build_default_server, start_default_server,
};

/// A server with a fixed worker id starts `max_lead` ahead of the clock. This waits for the clock.
fn start_server_without_clock_lead() -> (Server, Session) {
    let server = build_default_server()
        .with_setting("snowflake.max_lead", "1s")
        .start_with_extension();
    server.wait_for_status("state = 'ready' AND clock_lead = '0'");
    let session = server.connect();
    (server, session)
}

#[test]
fn column_default_uses_configured_datacenter_and_worker_id() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), n int);
         INSERT INTO orders (n) SELECT generate_series(1, 50000)",
    );
    assert_increasing(
        &session
            .query_ids("SELECT array_agg(id ORDER BY n) FROM orders")
            .unwrap(),
    );
    session.assert_rows(
        "SELECT DISTINCT datacenter_id, worker_id FROM orders, snowflake_decode(id)",
        "4|10",
    );
}

#[test]
fn timestamp_is_between_statement_start_and_max_lead() {
    let (_server, mut session) = start_default_server();
    for _ in 0..2000 {
        let times_ms = session
            .query_ids(
                "SELECT ARRAY[floor(extract(epoch FROM statement_timestamp()) * 1000),
                              extract(epoch FROM snowflake_timestamp(snowflake_next())) * 1000,
                              floor(extract(epoch FROM clock_timestamp()) * 1000)]::int8[]",
            )
            .unwrap();
        let [start_ms, id_ms, end_ms] = times_ms.try_into().unwrap();
        assert_in_range(id_ms, start_ms..=end_ms + 5000);
    }
}

#[test]
fn low_traffic_ids_have_no_clock_lead() {
    let (_server, mut session) = start_server_without_clock_lead();
    for _ in 0..200 {
        let start_ms = read_unix_ms();
        let id = session.generate_id();
        assert_in_range(decode_unix_ms(id), start_ms..=read_unix_ms());
    }
}

#[test]
fn parallel_workers_generate_in_read_only_transaction() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE numbers AS SELECT generate_series(1, 300000) n;
         SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
         SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off",
    );
    session.execute("BEGIN READ ONLY");
    let query = "SELECT snowflake_next() FROM numbers";
    let plan = session.query_text(&format!("EXPLAIN (VERBOSE) {query}"));
    let (_, parallel_scan) = plan.split_once("Parallel Seq Scan").expect(&plan);
    assert_contains(parallel_scan, "snowflake_next");
    let rows = session.query_text(query);
    assert_unique([rows.lines().map(|id| id.parse().unwrap()).collect()]);
}

#[test]
fn batch_is_ordered_with_adjacent_calls() {
    let (_server, mut session) = start_default_server();
    for id_count in [0, 1, 4097, 1_000_000] {
        let previous_id = session.generate_id();
        let batch = session
            .query_ids(&format!("SELECT snowflake_next_batch({id_count})"))
            .unwrap();
        assert_eq!(batch.len(), id_count);
        assert_increasing(&[vec![previous_id], batch, vec![session.generate_id()]].concat());
    }
    session.assert_rows(
        "SELECT quote_nullable(snowflake_next_batch(NULL)), snowflake_next_batch(0)",
        "NULL|{}",
    );
}

#[test]
fn batch_size_outside_limits_is_rejected() {
    let (_server, mut session) = start_default_server();
    for id_count in ["-1", "10000001", "2147483647"] {
        let sql = format!("SELECT snowflake_next_batch({id_count})");
        session.assert_error(&sql, "22S05", &[id_count, "0 to 10000000"]);
    }
    session.assert_rows(
        "SELECT cardinality(snowflake_next_batch(10000000))",
        "10000000",
    );
}

#[test]
fn last_returns_latest_id_of_current_session() {
    let (server, mut session) = start_default_server();
    session.assert_error("SELECT snowflake_last()", "55S04", &["RETURNING"]);
    let id = session.generate_id();
    server.generate_id();
    assert_eq!(session.query_i64("SELECT snowflake_last()"), id);
    let id = session.query_i64("SELECT (snowflake_next_batch(5000))[5000]");
    assert_eq!(session.query_i64("SELECT snowflake_last()"), id);
}

#[track_caller]
fn assert_uniform_residues(ids: &[i64]) {
    for modulus in [2, 4, 10, 16] {
        for residue in 0..modulus {
            let id_count = ids.iter().filter(|id| *id % modulus == residue).count();
            let ratio = id_count as f64 * modulus as f64 / ids.len() as f64;
            assert!(
                (0.95..1.05).contains(&ratio),
                "id % {modulus} = {residue} has {ratio} times the uniform frequency"
            );
        }
    }
}

#[test]
fn residues_are_uniform_at_low_and_high_traffic() {
    let (server, mut session) = start_server_without_clock_lead();
    let mut low_traffic_ids = Vec::new();
    for _ in 0..3200 {
        sleep_ms(1);
        low_traffic_ids.push(session.generate_id());
    }
    assert_uniform_residues(&low_traffic_ids);
    assert_uniform_residues(&LoadGenerator::start(&server).finish());
}

/// The IDs of each table are every second one, so `id % 4` does not distribute them.
#[test]
fn hashes_are_uniform_when_loop_writes_two_tables() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE a (id bigint DEFAULT snowflake_next()); CREATE TABLE b (LIKE a INCLUDING ALL);
         DO 'BEGIN FOR i IN 1..200000 LOOP
             INSERT INTO a DEFAULT VALUES; INSERT INTO b DEFAULT VALUES;
         END LOOP; END'",
    );
    for table in ["a", "b"] {
        let sql = format!("SELECT array_agg(abs(hashint8(id)::bigint)) FROM {table}");
        assert_uniform_residues(&session.query_ids(&sql).unwrap());
    }
}

#[test]
fn fixed_id_status_has_no_lease_or_workers() {
    let (server, mut session) = start_default_server();
    session.generate_id();
    server.wait_for_status("state = 'ready'");
    let columns = "mode, datacenter_id, worker_id, zookeeper_connected, lease_remaining, \
                   last_error, layout_ends_at";
    assert_eq!(
        server.get_status(columns),
        "fixed|4|10||||2091-07-18 07:47:35.552+00"
    );
    session.assert_rows("TABLE snowflake_workers", "");
}
