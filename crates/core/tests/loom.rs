//! Checks the interleavings and the weak-memory outcomes of backends and the background worker.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};

use loom::sync::Arc;
use loom::sync::atomic::AtomicI64;
use loom::thread;
use snowflake_core::generator::{
    BorrowedRange, Cursor, Generator, GeneratorLimits, StatementStart,
};
use snowflake_core::layout::{Id, IdFields, Layout, WorkerSlot};
use snowflake_core::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

const OLD_SLOT: WorkerSlot = WorkerSlot {
    datacenter_id: 0,
    worker_id: 1,
};
const NEW_SLOT: WorkerSlot = WorkerSlot {
    datacenter_id: 0,
    worker_id: 2,
};

const STATEMENT: StatementStart = StatementStart(0);
const NOW: ClockReading = ClockReading {
    wall: UnixMs(1),
    monotonic: MonotonicMs(1),
};

/// Two IDs in each millisecond, so that a few calls reach a ceiling.
fn build_layout() -> Layout {
    "epoch=0,sequence=1".parse().unwrap()
}

fn build_limits(ceiling_ms: i64) -> GeneratorLimits {
    GeneratorLimits {
        refill_at: UnixMs(ceiling_ms),
        ceiling: UnixMs(ceiling_ms),
    }
}

fn open_generator_with(layout: Layout, start_ms: i64, ceiling_ms: i64) -> Arc<Generator> {
    let generator = Generator::default();
    generator.set_layout(&layout);
    generator.set_max_lead(DurationMs::from_secs(1));
    generator.open(OLD_SLOT, UnixMs(start_ms), build_limits(ceiling_ms));
    Arc::new(generator)
}

fn open_generator(start_ms: i64, ceiling_ms: i64) -> Arc<Generator> {
    open_generator_with(build_layout(), start_ms, ceiling_ms)
}

/// Tries the three paths of a call in turn.
fn generate_ids(generator: &Generator, cursor: &Cursor, call_count: usize) -> Vec<Id> {
    let generate_id = |_| {
        cursor
            .try_use_range(generator, STATEMENT)
            .or_else(|| cursor.try_reserve_range(generator, STATEMENT, NOW.wall))
            .or_else(|| cursor.generate_id(generator, STATEMENT, || NOW, || ()).ok())
    };
    (0..call_count).filter_map(generate_id).collect()
}

fn decode_ids(layout: Layout, ids: &[Id]) -> Vec<IdFields> {
    ids.iter()
        .map(|id| layout.decode_id(*id).unwrap())
        .collect()
}

fn spawn_backend(
    generator: &Arc<Generator>,
    call_count: usize,
) -> thread::JoinHandle<Vec<IdFields>> {
    let generator = generator.clone();
    thread::spawn(move || {
        decode_ids(
            build_layout(),
            &generate_ids(&generator, &Cursor::new(), call_count),
        )
    })
}

#[track_caller]
fn assert_distinct(ids: &[IdFields]) {
    for (index, id) in ids.iter().enumerate() {
        assert!(!ids[..index].contains(id), "{ids:?}");
    }
}

/// Runs every execution of `model`, and returns the slot and time of each ID that any generated. A
/// test compares these with the expected set, so that it cannot pass without generating IDs.
fn check_model(
    preemption_bound: Option<usize>,
    model: impl Fn() -> Vec<IdFields> + Send + Sync + 'static,
) -> HashSet<(WorkerSlot, i64)> {
    let observed = std::sync::Arc::new(Mutex::new(HashSet::new()));
    let collector = observed.clone();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemption_bound;
    builder.check(move || {
        let ids = model();
        collector
            .lock()
            .unwrap()
            .extend(ids.iter().map(|id| (id.slot, id.time.0)));
    });
    observed.lock().unwrap().clone()
}

#[test]
fn id_never_combines_slot_with_range_of_other_slot() {
    // The new range is after the old range, at its start, or before it as in a clock recovery.
    for new_start_ms in [200, 100, 50] {
        let observed = check_model(Some(2), move || {
            let generator = open_generator(100, 110);
            let backend = spawn_backend(&generator, 2);
            let used_until = generator.close();
            generator.open(
                NEW_SLOT,
                UnixMs(new_start_ms),
                build_limits(new_start_ms + 1),
            );
            let ids = backend.join().unwrap();
            assert!(
                ids.iter()
                    .all(|id| id.slot == NEW_SLOT || id.time < used_until),
                "{ids:?}"
            );
            ids
        });
        assert_eq!(
            observed,
            HashSet::from([(OLD_SLOT, 100), (NEW_SLOT, new_start_ms)])
        );
    }
}

#[test]
fn close_returns_time_above_every_generated_id() {
    let observed = check_model(None, move || {
        let generator = open_generator(100, 110);
        let backend = spawn_backend(&generator, 3);
        let used_until = generator.close();
        let ids = backend.join().unwrap();
        assert!(ids.iter().all(|id| id.time < used_until), "{ids:?}");
        ids
    });
    assert_eq!(observed, HashSet::from([(OLD_SLOT, 100), (OLD_SLOT, 101)]));
}

#[test]
fn concurrent_backends_get_distinct_ids_below_rising_ceiling() {
    let observed = check_model(Some(2), move || {
        let generator = open_generator(100, 101);
        let backends = [spawn_backend(&generator, 2), spawn_backend(&generator, 2)];
        generator.set_limits(build_limits(102));
        let ids = backends.map(|backend| backend.join().unwrap()).concat();
        assert_distinct(&ids);
        ids
    });
    assert_eq!(observed, HashSet::from([(OLD_SLOT, 100), (OLD_SLOT, 101)]));
}

#[test]
fn borrowed_slot_is_never_used_with_range_of_other_slot() {
    let build_range = |worker_id, from_ms| BorrowedRange {
        slot: WorkerSlot {
            datacenter_id: 0,
            worker_id,
        },
        from: UnixMs(from_ms),
        until: UnixMs(from_ms + 1),
    };
    let ranges = [build_range(0, 100), build_range(3, 101)];
    let observed = check_model(Some(3), move || {
        let generator = open_generator(100, 102);
        generator.set_borrowed_ranges(&ranges[..1]);
        let generate = |count| {
            decode_ids(
                build_layout(),
                &generate_ids(&generator, &Cursor::new(), count),
            )
        };
        // These fill the first millisecond, so the next call looks for another slot.
        let mut ids = generate(4);
        let backend = spawn_backend(&generator, 1);
        generator.set_borrowed_ranges(&ranges[1..]);
        ids.extend(backend.join().unwrap());
        ids.extend(generate(2));
        assert!(
            ids.is_sorted_by_key(|id| (id.time, id.slot, id.sequence)),
            "{ids:?}"
        );
        assert_distinct(&ids);
        ids
    });
    let expected = [
        (ranges[0].slot, 100),
        (OLD_SLOT, 100),
        (OLD_SLOT, 101),
        (ranges[1].slot, 101),
    ];
    assert_eq!(observed, HashSet::from(expected));
}

#[test]
fn reserved_range_is_abandoned_after_call_of_other_backend() {
    let layout: Layout = "epoch=0".parse().unwrap();
    let observed = check_model(Some(3), move || {
        let generator = open_generator_with(layout, 100, 110);
        let cursor = Cursor::new();
        let mut ids = generate_ids(&generator, &cursor, 28);
        assert!(cursor.has_unused_ids());
        // The ID that the other backend has returned, as it would pass it through a table.
        let other_id = Arc::new(AtomicI64::new(0));
        let other_backend = thread::spawn({
            let generator = generator.clone();
            let other_id = other_id.clone();
            move || {
                let ids = generate_ids(&generator, &Cursor::new(), 2);
                other_id.store(ids[1].0, Release);
                ids
            }
        });
        let earlier_id = Id(other_id.load(Acquire));
        ids.extend(generate_ids(&generator, &cursor, 1));
        assert!(ids[28] > earlier_id, "{ids:?} after {earlier_id:?}");
        cursor.release_range(&generator);
        ids.extend(generate_ids(&generator, &cursor, 1));
        ids.extend(other_backend.join().unwrap());
        let ids = decode_ids(layout, &ids);
        assert_distinct(&ids);
        ids
    });
    assert_eq!(observed, HashSet::from([(OLD_SLOT, 100)]));
}
