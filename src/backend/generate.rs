//! Generates IDs in a backend. When the generator has none, the backend waits for the clock or for
//! the background worker.

use std::sync::atomic::Ordering::Relaxed;

use snowflake_core::error::Result;
use snowflake_core::generator::{Cursor, GenerateError, Generator, IdRange};
use snowflake_core::layout::Id;
use snowflake_core::time::{DurationMs, UnixMs};

use super::last_id::set_last_id;
use super::layout_cache;
use super::wait::WorkerWait;
use crate::pg::cached_ref::CachedRef;
use crate::pg::clock::{self, Timestamp};
use crate::pg::latch::{self, WaitEvent};
use crate::pg::timeout::Timer;
use crate::shared::state::{SharedState, attach_shared_state, get_attached_state};

/// The use of a reserved range reads no clock, so a timer ends it after this time.
const MAX_RANGE_AGE: DurationMs = DurationMs::from_millis(20);

static CURSOR: Cursor = Cursor::new();

/// Set when the slow path has checked the layout in this transaction, and until `RANGE_TIMER` expires.
static GENERATOR: CachedRef<Generator> = CachedRef::new();

static RANGE_TIMER: Timer = Timer::new(handle_range_timeout);

extern "C-unwind" fn handle_range_timeout() {
    GENERATOR.clear();
}

/// The fastest path takes the next ID of this backend's range.
#[inline(always)]
pub fn try_generate_id() -> Option<Id> {
    let generator = GENERATOR.get()?;
    let id = CURSOR.try_use_range(generator, clock::get_reported_statement_start()?)?;
    set_last_id(id);
    Some(id)
}

/// Reserves a new range, and returns its first ID.
#[inline(never)]
pub fn generate_id() -> Result<Id> {
    let statement = clock::get_statement_start();
    let now = clock::read_coarse_clock();
    let reserved_id = GENERATOR
        .get()
        .and_then(|generator| CURSOR.try_reserve_range(generator, statement, now));
    let id = match reserved_id {
        Some(id) => id,
        None => wait_for_ids(|shared| {
            let wake_worker = || shared.worker.wake_process();
            CURSOR.generate_id(
                &shared.generator,
                statement,
                clock::read_clocks,
                wake_worker,
            )
        })?,
    };
    if CURSOR.has_unused_ids() {
        start_range_timer(now);
    }
    set_last_id(id);
    Ok(id)
}

#[cold]
fn start_range_timer(reserved_at: UnixMs) {
    RANGE_TIMER.expire_by(Timestamp::from_unix_ms(reserved_at + MAX_RANGE_AGE));
}

/// Generates from one to `max_count` consecutive IDs.
pub fn generate_range(max_count: usize) -> Result<IdRange> {
    let statement = clock::get_statement_start();
    let ids = wait_for_ids(|shared| {
        let wake_worker = || shared.worker.wake_process();
        CURSOR.generate_range(
            &shared.generator,
            max_count,
            statement,
            clock::read_clocks,
            wake_worker,
        )
    })?;
    set_last_id(ids.last());
    Ok(ids)
}

/// Makes the next call take the slow path, and returns the unused IDs of this backend's range.
pub fn release_generator() {
    GENERATOR.clear();
    if let Some(shared) = get_attached_state() {
        CURSOR.release_range(&shared.generator);
    }
}

/// The slow path. Repeats `generate` until it succeeds, or until waiting longer is useless.
#[cold]
#[inline(never)]
fn wait_for_ids<T>(generate: impl Fn(&SharedState) -> Result<T, GenerateError>) -> Result<T> {
    let shared = attach_shared_state();
    let is_layout_fixed = layout_cache::is_layout_fixed();
    if !is_layout_fixed {
        shared.worker.launch_unless_running();
    }
    let layout = layout_cache::get_generation_layout()?;
    let mut worker_wait = WorkerWait::new(shared);
    loop {
        // Set first, so that a timer that expires after the IDs are reserved takes effect.
        if is_layout_fixed {
            GENERATOR.set(&shared.generator);
        }
        match generate(shared) {
            Ok(ids) => {
                if worker_wait.has_started() {
                    shared.wait_timer.reset();
                }
                if !is_layout_fixed {
                    // The check above used this backend's setting, and the IDs have the worker's.
                    layout_cache::clear_server_layout_cache();
                    layout_cache::get_generation_layout()?;
                }
                return Ok(ids);
            }
            Err(GenerateError::Throttled) => {
                latch::sleep_interruptibly(DurationMs::MILLISECOND, WaitEvent::Clock);
            }
            Err(GenerateError::OutOfRange(time)) => {
                // An idle worker does not read the clock, and would not report the error.
                shared.worker.wake_process();
                return Err(layout.clock_out_of_range_error(time));
            }
            Err(GenerateError::LimitReached) => {
                if let Some(error) = worker_wait.get_blocking_error() {
                    shared.failed_call_count.fetch_add(1, Relaxed);
                    return Err(error);
                }
                if !worker_wait.has_started() {
                    shared.wait_count.fetch_add(1, Relaxed);
                }
                worker_wait.sleep();
            }
        }
    }
}
