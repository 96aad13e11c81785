//! The functions that convert between IDs and time ranges.

use harness::get_major_version;

use crate::support::{assert_contains, assert_not_contains, start_default_server};

#[test]
fn between_matches_timestamp_comparison() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE timestamps (at timestamptz);
         INSERT INTO timestamps
         SELECT base + micros * interval '1 microsecond'
         FROM unnest('{2021-11-10 16:00Z, 2030-01-01Z, 2091-07-18 07:47:35.552Z}'::timestamptz[]) base,
              unnest('{-1001, -1000, -999, -1, 0, 1, 999, 1000, 1001}'::int[]) micros;
         INSERT INTO timestamps VALUES ('-infinity'), ('infinity'), ('1970-01-01'), ('4713-01-01 BC'),
                                    ('294276-12-31'), (NULL);
         CREATE TABLE ids AS SELECT snowflake_min(at) id FROM timestamps
                       UNION SELECT snowflake_max(at) FROM timestamps",
    );
    session.assert_columns_equal(
        "SELECT id, a.at, b.at, snowflake_between(id, a.at, b.at),
                a.at <= snowflake_timestamp(id) AND snowflake_timestamp(id) < b.at
         FROM ids, timestamps a, timestamps b",
    );
}

#[test]
fn min_and_max_bound_millisecond_and_clamp() {
    let (_server, mut session) = start_default_server();
    let max_id = i64::MAX;
    for (timestamp, expected) in [
        ("2021-11-10 16:00:00.001999Z", "4194304|8388607"),
        ("-infinity", "0|0"),
        ("2000-01-01", "0|0"),
        ("infinity", &format!("{max_id}|{max_id}")),
        ("3000-01-01", &format!("{max_id}|{max_id}")),
    ] {
        let sql = format!("SELECT snowflake_min('{timestamp}'), snowflake_max('{timestamp}')");
        session.assert_rows(&sql, expected);
    }
}

#[test]
fn results_do_not_depend_on_time_zone() {
    let (_server, mut session) = start_default_server();
    for zone in ["UTC", "Asia/Kathmandu", "America/St_Johns"] {
        session.execute(&format!("SET timezone = '{zone}'"));
        session.assert_rows(
            "SELECT snowflake_timestamp(2440808922390531) AT TIME ZONE 'UTC',
                    snowflake_encode('2021-11-17 09:38:54.195Z', 4, 10, 3),
                    snowflake_timestamp(0, 'epoch=2024-01-01') AT TIME ZONE 'UTC'",
            "2021-11-17 09:38:54.195|2440808922390531|2024-01-01 00:00:00",
        );
    }
}

#[test]
fn decoding_works_in_indexes_generated_columns_and_checks() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE t (
             id bigint DEFAULT snowflake_next()
                 CHECK (snowflake_between(id, '2025-01-01Z', 'infinity')),
             at timestamptz GENERATED ALWAYS AS (snowflake_timestamp(id)) STORED,
             worker int GENERATED ALWAYS AS ((snowflake_decode(id)).worker_id) STORED,
             text text GENERATED ALWAYS AS (snowflake_to_text(id)) STORED);
         CREATE INDEX by_time ON t (snowflake_timestamp(id));
         INSERT INTO t DEFAULT VALUES; SET enable_seqscan = off",
    );
    let query = "SELECT worker FROM t WHERE snowflake_timestamp(id) > now() - interval '1 hour'";
    assert_contains(&session.query_text(&format!("EXPLAIN {query}")), "by_time");
    session.assert_rows(query, "10");
    session.assert_error("INSERT INTO t VALUES (5)", "23514", &[]);
    // Earlier versions have no virtual generated columns, and require the keyword.
    let sqlstate = if get_major_version() >= 18 {
        "0A000"
    } else {
        "42601"
    };
    session.assert_error(
        "ALTER TABLE t ADD virtual_at timestamptz GENERATED ALWAYS AS (snowflake_timestamp(id))",
        sqlstate,
        &[],
    );
}

#[test]
fn between_uses_index_and_prunes_partitions() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE t (id bigint PRIMARY KEY, filler text) PARTITION BY RANGE (id);
         CREATE TABLE t_old PARTITION OF t
             FOR VALUES FROM (MINVALUE) TO (snowflake_min(now() - interval '100 days'));
         CREATE TABLE t_new PARTITION OF t
             FOR VALUES FROM (snowflake_min(now() - interval '100 days')) TO (MAXVALUE);
         INSERT INTO t SELECT snowflake_min(now() - n * interval '10 minutes' - interval '1 minute')
         FROM generate_series(0, 30000) n;
         ANALYZE t; SET plan_cache_mode = force_generic_plan;
         PREPARE by_clock AS
             SELECT * FROM t WHERE snowflake_between(id, now() - interval '1 day', now());
         PREPARE by_bounds AS SELECT * FROM t WHERE snowflake_between(id, $1, $2)",
    );
    for query in [
        "SELECT * FROM t WHERE snowflake_between(id, now() - interval '1 day', now())",
        "SELECT * FROM t WHERE snowflake_between(id, now() - interval '1 day', now(), 'default')",
        "EXECUTE by_clock",
        "EXECUTE by_bounds(now() - interval '1 day', now())",
    ] {
        let plan = session.query_text(&format!("EXPLAIN {query}"));
        assert_contains(&plan, "t_new_pkey");
        assert_not_contains(&plan, "t_old");
        assert_eq!(session.query_text(query).lines().count(), 144);
    }
}

#[test]
fn between_evaluates_each_argument_once() {
    let (_server, mut session) = start_default_server();
    session.execute("CREATE SEQUENCE calls");
    session.assert_rows(
        "SELECT snowflake_between(nextval('calls'), '-infinity', 'infinity')",
        "t",
    );
    assert_eq!(session.query_i64("SELECT currval('calls')"), 1);
}
