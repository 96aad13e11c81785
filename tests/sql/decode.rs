//! Decoding, encoding and the text form of IDs.

use crate::support::{assert_in_range, start_default_server};

#[test]
fn reference_ids_decode_to_known_fields() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE known (id bigint, created_at timestamptz, datacenter_id int, worker_id int,
                             sequence int, logged_at text)",
    );
    let csv = include_str!("../data/default-layout.csv");
    let row_count = session
        .copy_in("COPY known FROM STDIN (FORMAT csv, HEADER)", csv)
        .unwrap();
    assert_eq!(row_count, 30);
    let fields = "(k.created_at, k.datacenter_id, k.worker_id, k.sequence)";
    for (actual, expected) in [
        ("snowflake_decode(id)", fields),
        ("ROW(d.*)", fields),
        ("snowflake_timestamp(id)", "k.created_at"),
        (&format!("snowflake_encode{fields}"), "id"),
    ] {
        session.assert_columns_equal(&format!(
            "SELECT id, {actual}, {expected} FROM known k, snowflake_decode(id) d"
        ));
    }
}

#[test]
fn presets_decode_published_ids() {
    let (_server, mut session) = start_default_server();
    for (layout, id, fields) in [
        (
            "Discord",
            "175928847299117063",
            "2016-04-30 11:18:25.796+00|1|0|7",
        ),
        (
            " twitter ",
            "1541815603606036480",
            "2022-06-28 16:07:40.105+00|11|26|0",
        ),
        (
            "pgEdge",
            "170505378935607296",
            "2024-04-15 12:07:30.175+00|0|1|0",
        ),
        (
            "instagram",
            "2384288897814875714",
            "2020-08-26 13:43:27.313+00|0|2675|578",
        ),
        (
            "epoch=1314220021721,time=41,datacenter=0,worker=13,sequence=10",
            "2384288897814875714",
            "2020-08-26 13:43:27.313+00|0|2675|578",
        ),
        (
            "mastodon",
            "103270115826048975",
            "2019-12-08 03:48:33.849+00|0|0|40911",
        ),
        (
            "epoch=0,time=48,datacenter=0,worker=0,sequence=16",
            "103270115826048975",
            "2019-12-08 03:48:33.849+00|0|0|40911",
        ),
        (
            "tsid",
            "38390726480144748",
            "2020-04-15 22:31:02.458+00|0|74|2412",
        ),
        (
            "epoch=2020-01-01,time=42,datacenter=0,worker=10",
            "38390726480144748",
            "2020-04-15 22:31:02.458+00|0|74|2412",
        ),
        (
            "sonyflake",
            "465233541865341384",
            "2023-06-15 12:00:00+00|0|456|123",
        ),
        (
            "epoch=2014-09-01,time=39,unit=10ms,datacenter=0,worker=16,sequence=8,order=sequence/worker",
            "465233541865341384",
            "2023-06-15 12:00:00+00|0|456|123",
        ),
        (
            "baidu",
            "180363646902239241",
            "2017-01-19 04:15:46+00|0|4|9",
        ),
        (
            "epoch=2016-09-20+08,time=29,unit=1s,datacenter=0,worker=21,sequence=13",
            "180363646902239241",
            "2017-01-19 04:15:46+00|0|4|9",
        ),
    ] {
        let decode_call = format!("snowflake_decode({id}, '{layout}')");
        session.assert_rows(&format!("SELECT * FROM {decode_call}"), fields);
        session.assert_rows(&format!("SELECT ({decode_call}).*"), fields);
        session.assert_columns_equal(&format!(
            "SELECT snowflake_timestamp({id}, '{layout}'), created_at FROM {decode_call}"
        ));
        let mut evaluate =
            |call: String| session.query_i64(&format!("SELECT {call} FROM {decode_call}"));
        let encoded_id = evaluate(format!(
            "snowflake_encode(created_at, datacenter_id, worker_id, sequence, '{layout}')"
        ));
        assert_eq!(encoded_id.to_string(), id);
        let min_id = evaluate(format!("snowflake_min(created_at, '{layout}')"));
        let max_id = evaluate(format!("snowflake_max(created_at, '{layout}')"));
        assert_in_range(encoded_id, min_id..=max_id);
        session.assert_rows(
            &format!(
                "SELECT snowflake_between({id}, created_at, created_at + '1 us', '{layout}'),
                        snowflake_between({id}, created_at + '1 us', 'infinity', '{layout}'),
                        snowflake_between({id}, '-infinity', created_at, '{layout}')
                 FROM {decode_call}"
            ),
            "t|f|f",
        );
    }
}

#[test]
fn layout_argument_can_differ_per_row() {
    let (_server, mut session) = start_default_server();
    session.assert_columns_equal(
        "SELECT snowflake_timestamp(0, 'epoch=' || year || '-01-01'),
                make_date(year, 1, 1)::timestamptz
         FROM generate_series(1, 3), generate_series(2000, 2040) year",
    );
}

#[test]
fn layout_argument_is_detoasted() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "CREATE TABLE t (compressed text, out_of_line text) WITH (toast_tuple_target = 128);
         ALTER TABLE t ALTER out_of_line SET STORAGE EXTERNAL, ADD filler char(2000);
         ALTER TABLE t ALTER filler SET STORAGE PLAIN;
         INSERT INTO t VALUES (rpad('discord', 900), rpad('discord', 900), '')",
    );
    assert_in_range(
        session.query_i64("SELECT pg_column_size(compressed) FROM t"),
        ..100,
    );
    session.assert_rows(
        "SELECT snowflake_timestamp(0, compressed), snowflake_timestamp(0, out_of_line) FROM t",
        "2015-01-01 00:00:00+00|2015-01-01 00:00:00+00",
    );
}

#[test]
fn js53_ids_are_safe_javascript_integers() {
    let (_server, mut session) = start_default_server();
    assert_eq!(
        session.query_i64("SELECT snowflake_max('infinity', 'js53')"),
        (1 << 53) - 1
    );
    session.assert_rows(
        "SELECT snowflake_timestamp(snowflake_max('infinity', 'js53'), 'js53')",
        "2060-11-03 19:53:47.775+00",
    );
    session.assert_error(
        "SELECT snowflake_decode(1::int8 << 53, 'js53')",
        "22S01",
        &["layout"],
    );
}

#[test]
fn invalid_arguments_raise_specific_errors() {
    let (_server, mut session) = start_default_server();
    for call in [
        "snowflake_decode(-5)",
        "snowflake_timestamp(-5)",
        "snowflake_to_text(-5)",
    ] {
        session.assert_error(&format!("SELECT {call}"), "22S01", &["-5", "negative"]);
        session.assert_error(&format!("SELECT * FROM {call}"), "22S01", &["-5"]);
    }
    session.assert_error(
        "SELECT snowflake_decode(1, 'time=50')",
        "22S02",
        &["time", "48"],
    );
    session.assert_error(
        "SELECT snowflake_min(now(), '%s%né')",
        "22S02",
        &["%s%n", "twitter"],
    );
    session.assert_error(
        "SELECT snowflake_min(now(), repeat('x', 10000000))",
        "22S02",
        &["longer"],
    );
    for (arguments, cause) in [
        ("'2020-01-01', 0, 0, 0", "created_at"),
        ("'infinity', 0, 0, 0", "created_at"),
        ("now(), 32, 0, 0", "datacenter_id is 32"),
        ("now(), 0, -1, 0", "worker_id is -1"),
        ("now(), 0, 0, 4096", "0 to 4095"),
    ] {
        session.assert_error(
            &format!("SELECT snowflake_encode({arguments})"),
            "22S03",
            &[cause],
        );
    }
}

#[test]
fn encode_and_batch_accept_every_integer_type() {
    let (_server, mut session) = start_default_server();
    let encode = "snowflake_encode('2021-11-17 09:38:54.195Z'";
    for three in [
        "3",
        "3::int2",
        "3::int8",
        "3.0",
        "'3'",
        "2 + row_number() OVER ()",
        "count(*) + 2",
    ] {
        session.assert_rows(
            &format!(
                "SELECT {encode}, 4, 10, {three}), {encode}, 4::int2, '10', {three}, 'default'),
                        cardinality(snowflake_next_batch({three}))"
            ),
            "2440808922390531|2440808922390531|3",
        );
    }
    session.assert_rows(
        &format!(
            "PREPARE untyped AS SELECT {encode}, $1, $2, $3), cardinality(snowflake_next_batch($4));
             EXECUTE untyped(4, 10, 3, 3)"
        ),
        "2440808922390531|3",
    );
    for value in ["4294967299", "-4294967293", "1.5", "'NaN'"] {
        session.assert_error(
            &format!("SELECT {encode}, 4, {value}, 3::int8)"),
            "22S03",
            &["worker_id"],
        );
        session.assert_error(
            &format!("SELECT snowflake_next_batch({value})"),
            "22S05",
            &["integer"],
        );
    }
}

#[test]
fn text_form_round_trips_and_preserves_order() {
    let (_server, mut session) = start_default_server();
    session.execute(
        "SELECT setseed(0.5);
         CREATE TABLE t AS SELECT id, snowflake_to_text(id) AS text
         FROM (SELECT (random() * 9e18)::int8 >> n % 63 FROM generate_series(1, 20000) n) s(id)",
    );
    session.assert_columns_equal("SELECT text, snowflake_from_text(text), id FROM t");
    session.assert_rows("SELECT DISTINCT length(text) FROM t", "11");
    session.assert_columns_equal(
        "SELECT id, text, rank() OVER (ORDER BY text COLLATE \"C\"), rank() OVER (ORDER BY id) FROM t",
    );
    session.assert_rows(
        "SELECT snowflake_to_text(0), snowflake_to_text(3843)",
        "00000000000|000000000zz",
    );
}

#[test]
fn from_text_rejects_invalid_text() {
    let (_server, mut session) = start_default_server();
    for (text, cause) in [
        ("''", "11 characters"),
        ("'2440808922390531'", "11 characters"),
        ("'00000000001 '", "11 characters"),
        ("repeat('0', 1000000)", "11 characters"),
        ("'0000000000-'", "other than"),
        ("'000000000é'", "other than"),
        ("'zzzzzzzzzzz'", "AzL8n0Y58m7"),
    ] {
        session.assert_error(
            &format!("SELECT snowflake_from_text({text})"),
            "22S04",
            &[cause],
        );
    }
}
