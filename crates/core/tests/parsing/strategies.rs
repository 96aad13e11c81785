//! The configuration and the value generators that the property tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use snowflake_core::layout::Layout;
use snowflake_core::time::UnixMs;

pub fn build_config() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn generate_times() -> impl Strategy<Value = UnixMs> {
    (100_000_000_000..30_000_000_000_000i64).prop_map(UnixMs)
}

pub fn generate_layouts() -> impl Strategy<Value = Layout> {
    let widths = (1..=47u32, 0..=8u32, 0..=8u32, 1..=14u32);
    (generate_times(), widths).prop_filter_map("too many bits", |(epoch, widths)| {
        let (time, datacenter, worker, sequence) = widths;
        let text = format!(
            "epoch={epoch},time={time},datacenter={datacenter},worker={worker},sequence={sequence}"
        );
        text.parse().ok()
    })
}

/// Layouts with any time unit and field order, and with up to 64 bits.
pub fn generate_decoding_layouts() -> impl Strategy<Value = Layout> {
    let widths = (2..=48u32, 0..=6u32, 0..=22u32, 1..=16u32);
    let unit_ms = prop::sample::select(vec![1, 1, 7, 10, 1000]);
    let order = Just(vec!["datacenter", "worker", "sequence"]).prop_shuffle();
    (widths, unit_ms, order).prop_filter_map("too large", |(widths, unit_ms, order)| {
        let (time, datacenter, worker, sequence) = widths;
        // Many layouts then have exactly 64 bits.
        let time = time.min(64 - datacenter - worker - sequence);
        let text = format!(
            "time={time},datacenter={datacenter},worker={worker},sequence={sequence},\
             unit={unit_ms}ms,order={}",
            order.join("/")
        );
        Layout::parse_for_decoding(&text).ok()
    })
}
