use proptest::prelude::*;
use snowflake_core::error::ErrorKind;
use snowflake_core::layout::{Id, Layout, UncheckedFields};
use snowflake_core::time::UnixMs;

use crate::strategies::{generate_decoding_layouts, generate_layouts};

proptest! {
    #![proptest_config(crate::strategies::build_config())]

    #[test]
    fn layout_round_trips_with_any_spacing_and_case(layout in generate_layouts()) {
        let respelled = layout.to_string().to_uppercase().replace(',', " , ").replace('=', " = ");
        prop_assert_eq!(layout.to_string().parse(), Ok(layout));
        prop_assert_eq!(format!(" {respelled}, ").parse(), Ok(layout));
    }

    #[test]
    fn layout_round_trips_through_code(layout in generate_layouts()) {
        prop_assert_eq!(Layout::from_code(layout.to_code()), Some(layout));
    }

    #[test]
    fn code_is_invalid_or_canonical(code: i64) {
        if let Some(layout) = Layout::from_code(code) {
            prop_assert_eq!(layout.to_code(), code);
            prop_assert_eq!(layout.to_string().parse(), Ok(layout));
        }
    }

    #[test]
    fn bounds_are_exact_for_any_time(
        layout in generate_decoding_layouts(), bits in 0..=i64::MAX, offset_ms in -1500..1500i64
    ) {
        prop_assert_eq!(Layout::parse_for_decoding(&layout.to_string()), Ok(layout));
        let id = Id(bits & layout.get_max_id(layout.end_time()).0);
        let id_time = layout.decode_id(id).unwrap().time;
        let time = UnixMs(id_time.0 + offset_ms);
        prop_assert_eq!(id.0 <= layout.get_last_id_before(time), id_time < time);
        if layout.contains_time(time) {
            let unit_start = layout.decode_id(layout.get_min_id(time)).unwrap().time;
            let is_within_bounds = (layout.get_min_id(time)..=layout.get_max_id(time)).contains(&id);
            prop_assert!(unit_start <= time);
            prop_assert_eq!(is_within_bounds, id_time == unit_start);
        }
    }

    #[test]
    fn layout_text_is_rejected_or_usable(
        text in "((epoch|time|worker|sequence|datacenter|js53|unit|order|é)=?[-0-9/:+ tzls_.,é]{0,22},?){0,4}"
    ) {
        match Layout::parse_for_decoding(&text) {
            Ok(layout) => {
                prop_assert!(layout.decode_id(layout.get_max_id(layout.end_time())).is_ok());
            }
            Err(error) => prop_assert_eq!(error.kind, ErrorKind::InvalidLayout),
        }
    }

    #[test]
    fn id_round_trips_and_is_within_bounds_of_its_time(
        layout in generate_decoding_layouts(), bits in 0..=i64::MAX
    ) {
        let id = Id(bits & layout.get_max_id(layout.end_time()).0);
        let decoded = layout.decode_id(id).unwrap();
        let fields = UncheckedFields {
            time: decoded.time,
            datacenter_id: decoded.slot.datacenter_id.into(),
            worker_id: decoded.slot.worker_id.into(),
            sequence: decoded.sequence.into(),
        };
        let min_id = layout.get_min_id(decoded.time);
        prop_assert_eq!(layout.encode_id(fields), Ok(id));
        prop_assert!((min_id..=layout.get_max_id(decoded.time)).contains(&id));
        prop_assert_eq!(layout.get_last_id_before(decoded.time) + 1, min_id.0);
    }
}

#[test]
fn epoch_accepts_unambiguous_date_spellings() {
    for date in [
        "2024-01-02",
        "2024/1/2",
        "2024.01.02",
        "2024-01-02 00:00:00",
        "2024-01-02T00:00:00Z",
        "2024-01-02 00:00 UTC",
        "2024-01-02 05:30:00 +05:30",
        "2024-01-01 16:00:00-08",
        "2024-01-02Z",
        "2024-01-02 GMT",
        "2024-01-02+00",
        "2024-01-02 +00:00",
        "2024-01-02T00:00[UTC]",
        "2024-01-02T08:00+08:00[Asia/Shanghai]",
        "1704153600000L",
        "1_704_153_600_000",
        "1,704,153,600,000L",
        "1'704'153'600'000LL",
        "1 704 153 600 000",
    ] {
        let layout: Layout = format!("epoch={date},worker=5").parse().unwrap();
        assert_eq!(layout.epoch(), UnixMs(1_704_153_600_000), "{date}");
    }
}

#[test]
fn invalid_layout_error_names_cause() {
    for (text, cause) in [
        ("time=42", "64 bits"),
        ("epoch=1704153600", "ambiguous"),
        ("epoch=01/02/2024", "YYYY-MM-DD"),
        ("epoch=2024-02-30", "YYYY-MM-DD"),
        ("worker=4,worker=4", "twice"),
        ("sequence=0", "from 1 to 30"),
        ("node=3", "not a key"),
        ("worker=4,twitter", "must be the first"),
        ("twitter,discord", "must be the first"),
        ("twiter,worker=4", "neither a preset"),
        ("time=43", "65 bits"),
        ("epoch=2015-01-01T08:00:00[Asia/Shanghai]", "time zone"),
        ("epoch=2015-01-01 08:00 CST", "YYYY-MM-DD"),
        ("epoch=2015-01-01-08", "YYYY-MM-DD"),
        ("epoch=20150101000000", "ambiguous"),
        ("epoch=201501010000", "ambiguous"),
        ("epoch=2015_0101_0000", "ambiguous"),
        ("epoch=1420070400.000", "YYYY-MM-DD"),
        (
            "epoch=20150101000000,time=41,datacenter=5,worker=5,sequence=12",
            "ambiguous",
        ),
        (
            "epoch=1704153600,time=41,datacenter=5,worker=5,sequence=12",
            "ambiguous",
        ),
        ("epoch=1971-01-01", "decoding only"),
        ("unit=10", "10ms"),
        ("unit=1500us", "whole milliseconds"),
        ("unit=1h", "140,000 years"),
        ("order=sequence/worker", "each field"),
        ("order=worker/time/datacenter/sequence", "always first"),
        ("order=worker/worker/datacenter/sequence", "once"),
        ("instagram", "time=40"),
        ("mastodon", "time=47"),
        ("tsid", "time=41"),
        ("sonyflake", "unit is 10ms"),
        ("baidu", "unit is 1s"),
        ("sonyflake,unit=1ms", "order"),
        ("baidu,unit=1ms", "more than 16 bits"),
        (" ", "no preset"),
    ] {
        let error = text.parse::<Layout>().unwrap_err();
        assert!(error.detail.contains(cause), "{text}: {error}");
    }
}

#[test]
fn equivalent_spellings_have_one_canonical_text() {
    for (text, canonical_text) in [
        (
            "default",
            "epoch=1636560000000,time=41,datacenter=5,worker=5,sequence=12",
        ),
        (
            "js53",
            "epoch=1767225600000,time=40,datacenter=1,worker=4,sequence=8",
        ),
        (
            "Twitter, worker=4",
            "epoch=1288834974657,time=41,datacenter=5,worker=4,sequence=12",
        ),
        (
            "mastodon,time=47",
            "epoch=0,time=47,datacenter=0,worker=0,sequence=16",
        ),
        (
            "pgedge,unit=1ms,order=time-worker-sequence-datacenter",
            "epoch=1672531200000,time=41,datacenter=0,worker=10,sequence=12",
        ),
    ] {
        assert_eq!(text.parse::<Layout>().unwrap().to_string(), canonical_text);
    }
}

#[test]
fn stored_epoch_that_resembles_date_is_milliseconds() {
    let text = "epoch=201501010000,time=41,datacenter=5,worker=5,sequence=12";
    let layout: Layout = text.parse().unwrap();
    assert_eq!(layout.epoch(), UnixMs(201_501_010_000));
}

#[test]
fn codes_in_dumps_keep_their_meaning() {
    assert_eq!(Layout::DEFAULT.to_code(), 1_434_489_521_583_781_669);
    for reset_value in [0, 1, 1000, 100_000, 1 << 31, 1 << 53] {
        assert_eq!(Layout::from_code(reset_value), None, "{reset_value}");
    }
}
