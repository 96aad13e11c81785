//! `snowflake_backfill`.

use crate::support::start_default_server;

#[test]
fn backfill_numbers_rows_within_their_times() {
    let (_server, mut session) = start_default_server();
    session.assert_rows(
        "SET TIME ZONE 'UTC';
         SELECT (snowflake_decode(snowflake_backfill(at, 31) OVER (ORDER BY at))).*
         FROM unnest('{-infinity, 2001-01-01Z, 2024-05-01Z, 2024-05-01 00:00:00.0009Z, 2024-05-02Z, NULL}'::timestamptz[]) at",
        "2021-11-10 16:00:00+00|31|0|0\n2021-11-10 16:00:00+00|31|0|1\n2024-05-01 00:00:00+00|31|0|0\n\
         2024-05-01 00:00:00+00|31|0|1\n2024-05-02 00:00:00+00|31|0|0\n|||",
    );
    // One millisecond has 131,072 IDs in a datacenter.
    session.assert_rows(
        "SELECT count(DISTINCT id), snowflake_decode(max(id))
         FROM (SELECT snowflake_backfill('2024-05-01Z', 31) OVER () FROM generate_series(1, 131074)) rows(id)",
        "131074|(\"2024-05-01 00:00:00.001+00\",31,0,1)",
    );
    for (call, sqlstate, message) in [
        (
            "now() - n * interval '1 s', 31",
            "22023",
            "ORDER BY created_at",
        ),
        ("now(), 32", "22S03", "datacenter_id is 32"),
        ("'infinity', 31", "22S03", "created_at is not between"),
    ] {
        session.assert_error(
            &format!("SELECT snowflake_backfill({call}) OVER () FROM generate_series(1, 2) n"),
            sqlstate,
            &[message],
        );
    }
}
