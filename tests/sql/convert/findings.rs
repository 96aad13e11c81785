//! What the check reports about tables, expressions and applications.

use super::support::{CONVERT, TestDatabase, assert_generates_ids};
use crate::support::build_default_server;

const KEY_TABLE: &str = "CREATE TABLE t (id serial PRIMARY KEY)";

#[test]
fn objects_that_cannot_be_carried_over_are_errors() {
    let mut database = TestDatabase::start();
    #[rustfmt::skip]
    let cases = [
        ("CREATE TABLE p (r int REFERENCES t) PARTITION BY HASH (r)", "public.p.r", "partition key"),
        ("CREATE DOMAIN d AS int; CREATE TABLE u (r d REFERENCES t)", "public.u.r", "domain public.d"),
        ("CREATE TYPE c AS (r t[]); CREATE TABLE u (old c)", "public.u.old", "stores rows of public.t"),
        ("CREATE TYPE c AS (r int); CREATE TABLE u OF c (FOREIGN KEY (r) REFERENCES t)", "public.u.r", "composite type"),
        ("CREATE TABLE u (id int); CREATE TABLE v () INHERITS (t, u)", "public.v.id", "inherited from both"),
        ("CREATE INDEX i ON t USING brin (id int4_minmax_multi_ops)", "public.i", "int4_minmax_multi_ops"),
        ("CREATE EXTENSION bloom; CREATE INDEX i ON t USING bloom ((id + 1))", "public.i", "int4_ops"),
        ("CREATE INDEX i ON t (id); ALTER INDEX i DEPENDS ON EXTENSION plpgsql", "public.i", "an extension"),
        ("CREATE VIEW v AS TABLE t; ALTER EXTENSION plpgsql ADD VIEW v", "public.v", "an extension"),
        ("CREATE VIEW v AS TABLE t; CREATE TABLE u (r v); CREATE CAST (v AS text) WITH INOUT; DROP TABLE u",
         "cast (public.v AS pg_catalog.text)", "not supported"),
        ("CREATE VIEW v AS TABLE t; CREATE VIEW w AS TABLE v; CREATE OR REPLACE VIEW v AS TABLE t UNION TABLE w",
         "public.v", "cycle"),
        ("CREATE MATERIALIZED VIEW m AS TABLE t; CREATE MATERIALIZED VIEW n AS TABLE m;
          REFRESH MATERIALIZED VIEW m WITH NO DATA", "public.n", "reads public.m"),
        ("CREATE TABLE u (r int REFERENCES t); ALTER TABLE u DISABLE TRIGGER ALL",
         "constraint u_r_fkey on public.u", "triggers are disabled"),
        ("ALTER TABLE t ADD g text GENERATED ALWAYS AS (id::text) STORED, ADD n text", "public.t.g", "end of its table"),
        ("CREATE TABLE u (g text GENERATED ALWAYS AS (id::text) STORED) INHERITS (t)", "public.u.g", "inheritance"),
        ("ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (9e18)", "public.t.id", "not below the next ID"),
        ("CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
          CREATE FOREIGN TABLE f () INHERITS (t) SERVER s", "public.f.id", "foreign table"),
        ("CREATE TABLE django_migrations (id serial)", "public.django_migrations", "AutoField"),
    ];
    for (setup, object, reason) in cases {
        database.assert_refused(&format!("{KEY_TABLE}; {setup}"), object, reason);
    }
    let snapshot = format!(
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {KEY_TABLE}; CREATE MATERIALIZED VIEW m AS TABLE t"
    );
    database.assert_refused(&snapshot, "transaction_isolation", "READ COMMITTED");
}

#[test]
fn expressions_that_mishandle_new_ids_are_errors() {
    let mut database = TestDatabase::start();
    database
        .session
        .execute("CREATE FUNCTION get_shard(integer) RETURNS integer IMMUTABLE RETURN $1 % 4");
    #[rustfmt::skip]
    let view_cases = [
        ("SELECT get_shard(id) FROM t", "public.get_shard(bigint) does not exist"),
        ("SELECT get_shard(m) FROM (SELECT max(id) + 1 FROM inner_view) s(m)", "get_shard(bigint)"),
        ("WITH c AS (SELECT 0 AS n UNION SELECT id FROM t) SELECT get_shard(n) FROM c", "get_shard(bigint)"),
        ("SELECT get_shard(coalesce((SELECT id FROM t), 0))", "get_shard(bigint)"),
        ("SELECT get_shard(id) FROM t FULL JOIN inner_view USING (id) GROUP BY id", "get_shard(bigint)"),
        ("SELECT get_shard(e) FROM t, unnest(ARRAY[id]) e", "get_shard(bigint)"),
        ("SELECT (SELECT get_shard(CASE WHEN true THEN (t).id END)) FROM t", "get_shard(bigint)"),
        ("SELECT current_date + id FROM t", "operator does not exist"),
        ("SELECT array_agg(id) @> ARRAY[1] FROM t", "operator does not exist"),
        ("SELECT id::boolean FROM t", "cannot cast type bigint"),
        ("WITH RECURSIVE c(n) AS (SELECT 0 UNION SELECT id FROM t, c) TABLE c", "non-recursive term"),
        ("SELECT id::smallint FROM t", "cannot hold new IDs: smallint"),
        ("SELECT id::float8 FROM inner_view", "cannot hold new IDs: double precision"),
        ("SELECT id::varchar(10) FROM t", "cannot hold new IDs: character varying"),
        ("SELECT lpad(id::text, 8, '0') FROM t", "may drop digits"),
        ("SELECT sum(id) / 2 FROM t", "integer division"),
        ("SELECT (ARRAY[1, 2])[id] FROM t", "subscript"),
        ("SELECT id * 1000 FROM t", "overflows bigint"),
    ];
    for (query, reason) in view_cases {
        let setup =
            format!("{KEY_TABLE}; CREATE VIEW inner_view AS TABLE t; CREATE VIEW v AS {query}");
        database.assert_refused(&setup, "public.v", reason);
    }
    let deep_sum = format!("CREATE VIEW v AS SELECT id{} FROM t", " + 1".repeat(400));
    #[rustfmt::skip]
    let cases = [
        ("CREATE INDEX i ON t (get_shard(id))", "public.i", "get_shard(bigint)"),
        ("CREATE POLICY p ON t USING (get_shard(id) = 0)", "policy p on public.t", "get_shard(bigint)"),
        ("CREATE TABLE u (id bigserial); CREATE VIEW v AS SELECT id::int FROM u", "public.v", "cannot hold new IDs"),
        ("CREATE TABLE u (n int); CREATE RULE r AS ON INSERT TO t DO ALSO INSERT INTO u VALUES (new.id)",
         "rule r on public.t", "stores an ID in public.u.n"),
        ("CREATE DOMAIN d AS bigint CONSTRAINT c CHECK (VALUE < 1000); CREATE TABLE u (r d REFERENCES t)",
         "constraint c on public.d", "may reject new IDs"),
        ("CREATE POLICY p ON t USING (id = (SELECT current_setting('app.user')::int))", "policy p on public.t", "32-bit result"),
        ("CREATE TABLE u (r int DEFAULT get_shard(1) REFERENCES t)", "default value for public.u.r", "32-bit result"),
        (&deep_sum, "public.v", "levels deep"),
    ];
    for (setup, object, reason) in cases {
        database.assert_refused(&format!("{KEY_TABLE}; {setup}"), object, reason);
    }
    let check = |condition| {
        format!(
            "{KEY_TABLE}; ALTER TABLE t ADD n int DEFAULT 1, ADD CONSTRAINT c CHECK ({condition})"
        )
    };
    for condition in [
        "id < 1000000000",
        "id BETWEEN 1 AND 9",
        "NOT (id > 9)",
        "9 >= id",
        "id IN (1, 2)",
        "id % 2 = 0",
        "length(id::text) < 9",
    ] {
        database.assert_refused(
            &check(condition),
            "constraint c on public.t",
            "may reject new IDs",
        );
    }
    for condition in [
        "id > 0",
        "0 < id AND n < 5",
        "id <> n",
        "id < 9223372036854775807",
        "num_nonnulls(id, n) = 2",
        "id IS NULL OR n = 1",
    ] {
        database.assert_accepted(&check(condition), "INSERT INTO t DEFAULT VALUES");
    }
    for query in [
        "SELECT count(id)::int FROM t",
        "SELECT (id % 4)::smallint, lpad(id::text, 20), id::numeric(19), format('%s', id) FROM t",
    ] {
        database.assert_accepted(
            &format!("{KEY_TABLE}; CREATE VIEW v AS {query}"),
            "INSERT INTO t DEFAULT VALUES; TABLE v",
        );
    }
}

#[test]
fn partition_bounds_must_cover_new_ids() {
    let mut database = TestDatabase::start();
    let ranged = "CREATE TABLE t (id bigserial) PARTITION BY RANGE (id);
        CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM (MINVALUE) TO (1000000)";
    database.assert_refused(ranged, "public.t", "no partition for new IDs");
    database.assert_warned(
        &format!("{ranged}; CREATE TABLE t_2 PARTITION OF t DEFAULT"),
        "public.t",
        "default partition",
    );
    let extended = format!(
        "{ranged}; CREATE TABLE t_2 PARTITION OF t FOR VALUES FROM (snowflake_min(now())) TO (MAXVALUE)"
    );
    database.assert_accepted(&extended, "INSERT INTO t DEFAULT VALUES");
}

#[test]
fn warnings_and_ignored_errors_do_not_stop_conversion() {
    let mut database = TestDatabase::start();
    #[rustfmt::skip]
    let cases = [
        ("CREATE PUBLICATION p FOR TABLE t", "publication p", "public.t"),
        ("CREATE PUBLICATION p FOR ALL TABLES", "publication p", "public.t"),
        ("CREATE PUBLICATION p FOR TABLES IN SCHEMA public", "publication p", "public.t"),
        ("CREATE TABLE u (id int GENERATED ALWAYS AS IDENTITY)", "public.u.id", "loses GENERATED ALWAYS"),
        ("CREATE TABLE migrations (id serial, timestamp bigint)", "public.migrations", "TypeORM"),
        ("CREATE TABLE u (n int); CREATE VIEW v AS SELECT FROM t JOIN u ON n = id", "public.v", "compares an ID with public.u.n"),
        ("CREATE TABLE ar_internal_metadata ()", "public.ar_internal_metadata", "Rails"),
        ("CREATE TABLE u (r int REFERENCES t) INHERITS (t)", "public.u", "rewritten more than once"),
        ("CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
          CREATE FOREIGN TABLE f (t_id int) SERVER s", "public.f.t_id", "cannot hold new IDs"),
    ];
    for (setup, object, reason) in cases {
        database.assert_warned(&format!("{KEY_TABLE}; {setup}"), object, reason);
    }
    database.run_case(&format!("{KEY_TABLE}; ALTER TABLE t ADD g text GENERATED ALWAYS AS (id::text) STORED, ADD n text"), |session| {
        session.assert_rows("SELECT * FROM snowflake_check_conversion(ignore => '{public.t.g}')", "");
        session.execute("SELECT snowflake_convert_database(ignore => '{public.t.g}')");
        assert_generates_ids(session, "t");
    });
}

#[test]
fn server_that_cannot_generate_ids_is_an_error() {
    let server = build_default_server()
        .with_setting("snowflake.worker_id", -1)
        .start_with_extension();
    let mut session = server.connect();
    session.execute(KEY_TABLE);
    session.assert_error(
        CONVERT,
        "55S05",
        &["public.snowflake_next(): It fails on this server"],
    );
}
