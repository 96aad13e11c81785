//! Tests of the generator alone, with clocks that the tests control.

use std::collections::BTreeSet;

use snowflake_core::generator::{
    BorrowedRange, Cursor, GenerateError, Generator, GeneratorLimits, StatementStart,
};
use snowflake_core::layout::{Id, IdFields, Layout, WorkerSlot};
use snowflake_core::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

const START: UnixMs = UnixMs(1_800_000_000_000);
const HOUR: DurationMs = DurationMs::from_hours(1);
const MILLISECOND: DurationMs = DurationMs::MILLISECOND;
const MAX_LEAD: DurationMs = DurationMs::from_millis(20);

/// Bulk statements leave the last 2 ms to others.
const MAX_BULK_LEAD: DurationMs = DurationMs::from_millis(18);

fn build_slot(worker_id: u32) -> WorkerSlot {
    WorkerSlot {
        datacenter_id: 0,
        worker_id,
    }
}

fn open_generator_on(
    worker_id: u32,
    layout: Layout,
    start_time: UnixMs,
    ceiling: UnixMs,
) -> Generator {
    let generator = Generator::default();
    generator.set_layout(&layout);
    generator.set_max_lead(MAX_LEAD);
    generator.set_bulk_lead(None);
    let limits = GeneratorLimits {
        refill_at: ceiling,
        ceiling,
    };
    generator.open(build_slot(worker_id), start_time, limits);
    generator
}

fn open_generator(layout: Layout, start_time: UnixMs, ceiling: UnixMs) -> Generator {
    open_generator_on(0, layout, start_time, ceiling)
}

fn to_statement(time: UnixMs) -> StatementStart {
    StatementStart(time.0 * 1000)
}

/// Does what `snowflake_next()` does, in a statement that started at `wall`.
fn try_generate_id(
    generator: &Generator,
    cursor: &Cursor,
    wall: UnixMs,
) -> Result<Id, GenerateError> {
    let statement = to_statement(wall);
    let now = ClockReading {
        wall,
        monotonic: MonotonicMs(1000),
    };
    cursor
        .try_use_range(generator, statement)
        .or_else(|| cursor.try_reserve_range(generator, statement, wall))
        .map_or_else(
            || cursor.generate_id(generator, statement, || now, || ()),
            Ok,
        )
}

fn generate_ids(generator: &Generator, cursor: &Cursor, wall: UnixMs, count: usize) -> Vec<Id> {
    (0..count)
        .map(|_| try_generate_id(generator, cursor, wall).unwrap())
        .collect()
}

/// Generates every ID that a bulk statement gets at one instant.
fn drain_generator(
    generator: &Generator,
    wall: UnixMs,
    monotonic_ms: i64,
) -> (Vec<Id>, GenerateError) {
    let now = ClockReading {
        wall,
        monotonic: MonotonicMs(monotonic_ms),
    };
    let cursor = Cursor::new();
    let mut ids = Vec::new();
    loop {
        match cursor.generate_range(generator, usize::MAX, to_statement(wall), || now, || ()) {
            Ok(range) => ids.extend(range.iter()),
            Err(error) => return (ids, error),
        }
    }
}

fn decode_id(id: Id) -> IdFields {
    Layout::DEFAULT.decode_id(id).unwrap()
}

fn decode_last_time(ids: &[Id]) -> UnixMs {
    decode_id(*ids.last().unwrap()).time
}

#[test]
fn burst_reaches_max_lead_then_follows_clock() {
    let generator = open_generator(Layout::DEFAULT, START, START + HOUR);
    let (ids, error) = drain_generator(&generator, START, 0);
    assert_eq!(decode_last_time(&ids), START + MAX_BULK_LEAD);
    assert_eq!(error, GenerateError::Throttled);
    for elapsed_ms in 1..50 {
        let (ids, _) = drain_generator(&generator, START + MILLISECOND * elapsed_ms, elapsed_ms);
        assert_eq!(ids.len(), 4096);
    }
}

#[test]
fn counter_follows_monotonic_clock_after_step_back() {
    let generator = open_generator(Layout::DEFAULT, START, START + HOUR);
    drain_generator(&generator, START - HOUR, 1000);
    for elapsed_ms in 1..50 {
        let wall = START - HOUR + MILLISECOND * elapsed_ms;
        let (ids, _) = drain_generator(&generator, wall, 1000 + elapsed_ms);
        assert_eq!(ids.len(), 4096);
    }
}

#[test]
fn failed_calls_at_ceiling_leave_counter_unchanged() {
    let ceiling = START + MILLISECOND * 2;
    let generator = open_generator(Layout::DEFAULT, START, ceiling);
    assert_eq!(
        drain_generator(&generator, START, 0).1,
        GenerateError::LimitReached
    );
    let counter_value = generator.get_counter_value();
    for wall in [START, START + HOUR] {
        assert_eq!(
            try_generate_id(&generator, &Cursor::new(), wall),
            Err(GenerateError::LimitReached)
        );
        assert_eq!(
            drain_generator(&generator, wall, 0),
            (vec![], GenerateError::LimitReached)
        );
    }
    assert_eq!(generator.get_counter_value(), counter_value);
    assert_eq!(generator.get_used_until(), ceiling);
}

#[test]
fn ids_are_positive_at_epoch() {
    let layout = Layout::DEFAULT;
    let generator = open_generator(layout, layout.epoch(), layout.end_time());
    let before_epoch = layout.epoch() - MILLISECOND;
    let expected = (vec![], GenerateError::OutOfRange(before_epoch));
    assert_eq!(drain_generator(&generator, before_epoch, 0), expected);
    assert_eq!(drain_generator(&generator, layout.epoch(), 0).0[0], Id(1));
}

#[test]
fn ids_do_not_wrap_at_end_of_layout() {
    let layout = Layout::DEFAULT;
    let generator = open_generator(layout, layout.epoch(), layout.end_time() + HOUR);
    let last_time = layout.end_time() - MILLISECOND;
    let (ids, error) = drain_generator(&generator, last_time, 0);
    assert_eq!(decode_last_time(&ids), last_time);
    assert_eq!(error, GenerateError::OutOfRange(layout.end_time()));
}

#[test]
fn range_is_not_used_in_later_statement_or_after_release() {
    let generator = open_generator(Layout::DEFAULT, START, START + HOUR);
    let cursor = Cursor::new();
    let ids = generate_ids(&generator, &cursor, START, 1000);
    assert!(cursor.has_unused_ids());
    let later = to_statement(START + MILLISECOND);
    assert_eq!(cursor.try_use_range(&generator, later), None);
    // The coarse clock can lag behind the start of the statement.
    assert_eq!(cursor.try_reserve_range(&generator, later, START), None);

    cursor.release_range(&generator);
    assert_eq!(
        generate_ids(&generator, &Cursor::new(), START, 1),
        [Id(ids[999].0 + 1)]
    );
}

#[test]
fn interleaved_backends_keep_order_and_waste_at_most_an_eighth() {
    let layout: Layout = "datacenter=0,worker=0,sequence=22".parse().unwrap();
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let generator = open_generator(layout, START, START + HOUR);
        let cursors: [Cursor; 3] = Default::default();
        let mut ids = Vec::new();
        for _ in 0..200 {
            let count = rng.usize(1..=4 << (seed / 2));
            ids.extend(generate_ids(
                &generator,
                &cursors[rng.usize(..3)],
                START,
                count,
            ));
        }
        assert!(ids.is_sorted_by(|left, right| left < right), "seed {seed}");
        let used_count = (ids[ids.len() - 1].0 - ids[0].0 + 1) as usize;
        assert!(
            used_count <= ids.len() * 9 / 8,
            "seed {seed}: {used_count} for {}",
            ids.len()
        );
    }
}

#[test]
fn single_call_does_not_wait_behind_bulk_statement() {
    for clock in [START, START - HOUR] {
        let generator = open_generator(Layout::DEFAULT, START, START + HOUR);
        assert_eq!(
            drain_generator(&generator, clock, 1000).1,
            GenerateError::Throttled
        );
        assert_eq!(
            generate_ids(&generator, &Cursor::new(), clock, 200).len(),
            200
        );
    }
}

#[test]
fn borrowed_slots_are_used_in_ascending_order_within_their_ranges() {
    let generator = open_generator_on(7, Layout::DEFAULT, START, START + MILLISECOND * 3);
    let build_range = |worker_id, from_ms, until_ms| BorrowedRange {
        slot: build_slot(worker_id),
        from: START + MILLISECOND * from_ms,
        until: START + MILLISECOND * until_ms,
    };
    generator.set_borrowed_ranges(&[build_range(2, 1, 9), build_range(31, -5, 2)]);
    let (ids, error) = drain_generator(&generator, START, 0);
    assert_eq!(error, GenerateError::LimitReached);
    assert!(ids.is_sorted_by(|left, right| left < right));
    let to_block = |id: &Id| {
        (
            (decode_id(*id).time - START).as_millis(),
            decode_id(*id).slot.worker_id,
        )
    };
    let expected = [(0, 7), (0, 31), (1, 2), (1, 7), (1, 31), (2, 2), (2, 7)];
    assert_eq!(
        BTreeSet::from_iter(ids.iter().map(to_block)),
        BTreeSet::from(expected)
    );
    assert_eq!(ids.len(), expected.len() * 4096);
}

#[test]
fn low_traffic_uses_own_slot_while_others_are_borrowed() {
    let generator = open_generator_on(7, Layout::DEFAULT, START, START + HOUR);
    generator.set_borrowed_ranges(&[BorrowedRange {
        slot: build_slot(2),
        from: START,
        until: START + HOUR,
    }]);
    let ids = generate_ids(&generator, &Cursor::new(), START + MILLISECOND, 1);
    assert_eq!(decode_id(ids[0]).slot, build_slot(7));
}

#[test]
fn bulk_statement_beyond_its_lead_returns_to_it() {
    let generator = open_generator(Layout::DEFAULT, START + MAX_BULK_LEAD, START + HOUR);
    generator.set_bulk_lead(Some(MILLISECOND));
    try_generate_id(&generator, &Cursor::new(), START).unwrap();
    drain_generator(&generator, START, 0);
    for elapsed_ms in 1..200 {
        drain_generator(&generator, START + MILLISECOND * elapsed_ms, elapsed_ms);
    }
    assert_eq!(generator.get_used_until(), START + MILLISECOND * 201);
}

#[test]
fn residues_are_uniform_with_low_traffic_and_alternating_tables() {
    for layout in [Layout::DEFAULT, "js53".parse().unwrap()] {
        let generator = open_generator(layout, START, START + HOUR);
        let generate_id = |call_number: i64| {
            let wall = START + MILLISECOND * (10 * call_number);
            try_generate_id(&generator, &Cursor::new(), wall).unwrap().0
        };
        let ids: Vec<i64> = (1..=9600).map(generate_id).collect();
        for table_count in [1, 2, 3] {
            let table_ids: Vec<i64> = ids.iter().copied().step_by(table_count).collect();
            for modulus in [2, 4, 10, 16] {
                for residue in 0..modulus {
                    let count = table_ids
                        .iter()
                        .filter(|id| *id % modulus == residue)
                        .count();
                    let ratio = count as f64 * modulus as f64 / table_ids.len() as f64;
                    assert!(
                        (0.95..1.05).contains(&ratio),
                        "{table_count} tables, % {modulus}: {ratio}"
                    );
                }
            }
        }
    }
}
