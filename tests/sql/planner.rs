//! Seeded differential tests: a statement has the same outcome with and without planner support.

use fastrand::Rng;
use harness::{Server, Session};

use crate::support::{
    assert_in_range, build_default_server, create_extension_0_1_0, start_default_server,
};

const SEED: u64 = 1;

fn choose<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    random.choice(choices).unwrap()
}

/// The rows, or the SQLSTATE of the error.
fn get_outcome(session: &mut Session, sql: &str) -> Result<String, String> {
    session
        .try_query(sql)
        .map_err(|error| error.sqlstate.unwrap())
}

/// Creates a database in which the planner cannot rewrite any call.
fn create_reference_database(server: &Server) -> Session {
    let mut session = server.create_database("reference");
    session.execute(
        "CREATE EXTENSION snowflake;
         UPDATE pg_proc SET prosupport = 0 WHERE proname LIKE 'snowflake%'",
    );
    session
}

/// Each function returns one of its arguments.
const DEFAULT_FUNCTIONS: &str = "
    CREATE FUNCTION twice(x int8) RETURNS int8 LANGUAGE sql IMMUTABLE RETURN x - x + x;
    CREATE FUNCTION twice_strict(x int8) RETURNS int8 LANGUAGE sql STABLE STRICT RETURN int8larger(x, x);
    CREATE FUNCTION twice_volatile(x int8) RETURNS int8 LANGUAGE sql AS 'SELECT greatest(x, x)';
    CREATE FUNCTION first(x int8, y int8) RETURNS int8 LANGUAGE sql IMMUTABLE RETURN x;
    CREATE FUNCTION opaque(x int8) RETURNS int8 LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN x; END';
    CREATE FUNCTION inlined() RETURNS int8 LANGUAGE sql RETURN twice(snowflake_next());
    CREATE FUNCTION mislabeled() RETURNS int8 LANGUAGE sql STABLE RETURN snowflake_next();
    CREATE FUNCTION defaulted(x int8 = snowflake_next()) RETURNS int8 LANGUAGE sql RETURN int8smaller(x, x);
    CREATE DOMAIN positive AS int8 CHECK (VALUE > 0 AND VALUE = VALUE);
    SET track_functions = 'all';
    SET jit = off";

fn generate_default(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        let next = "snowflake_next()";
        return choose(
            random,
            &[next, next, next, "inlined()", "mislabeled()", "defaulted()"],
        )
        .into();
    }
    let shapes = [
        "twice(#)",
        "twice_strict(#)",
        "twice_volatile(#)",
        "first(#, #)",
        "opaque(#)",
        "greatest(#, #)",
        "coalesce(#, #)",
        "nullif(#, #)",
        "(CASE # WHEN 1 THEN 1 WHEN 2 THEN 2 ELSE # END)",
        "(ARRAY[#, #])[2]",
        "(ROW(#, #)).f1",
        "(#)::positive::int8",
        "snowflake_from_text(snowflake_to_text(#))",
        "(CASE WHEN snowflake_between(#, '-infinity', 'infinity') THEN # END)",
    ];
    let mut parts = choose(random, &shapes).split('#');
    let mut expression = parts.next().unwrap().to_owned();
    for part in parts {
        let argument_depth = random.u32(..depth);
        expression += &generate_default(random, argument_depth);
        expression += part;
    }
    expression
}

/// Returns the number of distinct IDs, whether they increase, the number of calls of
/// `snowflake_next()` and its variant, and the number of calls of the variant.
fn observe_copy(session: &mut Session, setup: &str) -> Vec<i64> {
    let select_call_counts = "
        SELECT ARRAY[coalesce(sum(calls), 0),
                     coalesce(sum(calls) FILTER (WHERE funcname LIKE '%in_copy'), 0)]::int8[]
        FROM pg_stat_xact_user_functions
        WHERE funcname IN ('snowflake_next', 'snowflake_internal_next_in_copy')";
    session.execute(&format!("BEGIN; {setup}"));
    let initial_counts = session.query_ids(select_call_counts).unwrap();
    session
        .copy_in("COPY t (n) FROM STDIN", "1\n2\n3\n")
        .unwrap();
    let final_counts = session.query_ids(select_call_counts).unwrap();
    let mut observation = session
        .query_ids(
            "SELECT ARRAY[count(DISTINCT id),
                          (array_agg(n ORDER BY id) = array_agg(n ORDER BY n))::int] FROM t",
        )
        .unwrap();
    observation.extend([0, 1].map(|index| final_counts[index] - initial_counts[index]));
    session.execute("ROLLBACK");
    observation
}

#[test]
fn copy_defaults_match_without_rewrite() {
    let (server, mut session) = start_default_server();
    let mut reference_session = create_reference_database(&server);
    session.execute(DEFAULT_FUNCTIONS);
    reference_session.execute(DEFAULT_FUNCTIONS);
    let mut random = Rng::with_seed(SEED);
    let mut rewritten_count = 0;
    for _ in 0..300 {
        let cost = choose(&mut random, &["0.0025", "0.0025", "0", "1e-300", "1e308"]);
        let depth = random.u32(..=3);
        let default = generate_default(&mut random, depth);
        let setup = format!(
            "SET LOCAL cpu_operator_cost = {cost}; CREATE TABLE t (id int8 DEFAULT ({default}), n int)"
        );
        let actual = observe_copy(&mut session, &setup);
        let expected = observe_copy(&mut reference_session, &setup);
        assert_eq!(actual[..3], expected[..3], "{setup}");
        assert_eq!(expected[3], 0, "{setup}");
        rewritten_count += i32::from(actual[3] > 0);
    }
    assert_in_range(rewritten_count, 100..);
}

const MIXED_TABLE: &str = "
    CREATE TABLE mixed (id bigint, kind text);
    INSERT INTO mixed VALUES (175928847299117063, 'Snowflake'), (-1, 'legacy'), (NULL, 'snowflake');
    CREATE VIEW valid AS SELECT id FROM mixed WHERE lower(kind) = 'snowflake';
    SET plan_cache_mode = force_generic_plan";

fn generate_decode_query(random: &mut Rng) -> String {
    let call = choose(
        random,
        &[
            "snowflake_decode(id)",
            "snowflake_decode(id => id)",
            "snowflake_decode(id, 'discord')",
            "snowflake_decode(id, 'discord'::varchar)",
            "snowflake_decode(id, $1)",
        ],
    );
    let source = choose(
        random,
        &[
            "mixed",
            "valid",
            "cte",
            "(SELECT * FROM mixed WHERE lower(kind) = 'snowflake') s",
            "(SELECT id FROM valid UNION ALL SELECT 7) s",
            "(SELECT id FROM mixed ORDER BY id DESC LIMIT 2) s",
        ],
    );
    let join = choose(
        random,
        &[
            ", CALL d",
            "LEFT JOIN CALL d ON sequence = 7",
            ", CALL WITH ORDINALITY d",
        ],
    );
    let columns = choose(
        random,
        &["id", "d.*", "d", "(CALL).worker_id, d.sequence", "count(*)"],
    );
    let filter = choose(
        random,
        &[
            "true",
            "created_at > '2016-01-01'",
            "(CALL).sequence = sequence",
            "d IS NULL",
        ],
    );
    format!("WITH cte AS (TABLE valid) SELECT {columns} FROM {source} {join} WHERE {filter}")
        .replace("CALL", call)
}

/// The objects of 0.1.0 declare a support function for `snowflake_decode()`.
#[test]
fn decode_queries_match_without_rewrite() {
    let server = build_default_server().start_with_extension();
    let mut old_session = server.create_database("release_0_1_0");
    create_extension_0_1_0(&mut old_session);
    let mut sessions = [
        create_reference_database(&server),
        server.connect(),
        old_session,
    ];
    for session in &mut sessions {
        session.execute(MIXED_TABLE);
    }
    let mut random = Rng::with_seed(SEED);
    let mut success_count = 0;
    for _ in 0..300 {
        let query = generate_decode_query(&mut random);
        let sql = format!("DEALLOCATE ALL; PREPARE q(text) AS {query}; EXECUTE q('discord')");
        let [expected, current, old] = sessions
            .each_mut()
            .map(|session| get_outcome(session, &sql));
        assert_eq!(current, expected, "{query}");
        assert_eq!(old, expected, "{query}");
        match expected {
            Ok(_) => success_count += 1,
            Err(sqlstate) => assert_eq!(sqlstate, "22S01", "{query}"),
        }
    }
    assert_in_range(success_count, 200..300);
}

#[test]
fn decode_skips_rows_that_subquery_excludes() {
    let (_server, mut session) = start_default_server();
    session.execute(MIXED_TABLE);
    session.assert_rows(
        "SELECT id, (snowflake_decode(id => id)).sequence, d.datacenter_id
         FROM valid, snowflake_decode(id => id) d WHERE created_at > '2022-01-01'",
        "175928847299117063|7|1",
    );
}
