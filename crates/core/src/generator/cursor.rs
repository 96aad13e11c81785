//! One backend's use of the generator.
//!
//! A backend that makes many calls in a row reserves a range of IDs with one atomic exchange. It
//! uses the range only while the counter still equals its end, that is, while no other backend has
//! generated an ID. So IDs increase strictly across backends.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::counter::{Generator, ReservedIds};
use super::types::{GenerateError, IdRange};
use crate::layout::Id;
use crate::time::{ClockReading, UnixMs};

/// A range has one ID for this many that the backend has generated without interruption. That bounds
/// what an interruption wastes.
const CALLS_PER_RESERVED_ID: u64 = 8;
const MAX_RANGE_SIZE: u64 = 1024;

/// A statement is a bulk statement when it has requested this many IDs.
const BULK_ID_COUNT: u64 = 256;

/// The start of the current statement, in microseconds since 1970.
#[derive(Clone, Copy)]
pub struct StatementStart(pub i64);

/// Only one thread uses a cursor. The fields are atomic so that it can be a `static`, which is faster
/// than a thread-local variable in a shared library.
#[repr(C, align(64))]
pub struct Cursor {
    /// The last ID that was returned.
    last_id: Field,
    /// The last ID that was reserved.
    range_end: Field,
    statement_start: Field,
    /// How many IDs the statement has reserved since another backend last generated one.
    run_length: Field,
    statement_id_count: Field,
    /// The block that the generator last allowed, in `generation`.
    block_start: Field,
    block_end: Field,
    block_time: Field,
    generation: Field,
}

struct Field(AtomicU64);

impl Field {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

impl Default for Cursor {
    fn default() -> Self {
        Self::new()
    }
}

impl Cursor {
    pub const fn new() -> Self {
        Self {
            last_id: Field::new(),
            range_end: Field::new(),
            statement_start: Field::new(),
            run_length: Field::new(),
            statement_id_count: Field::new(),
            block_start: Field::new(),
            block_end: Field::new(),
            block_time: Field::new(),
            generation: Field::new(),
        }
    }

    /// The fastest path, which reads no clock and writes no shared memory. The caller must bound the
    /// age of a range, with [`Self::release_range`].
    #[inline(always)]
    pub fn try_use_range(&self, generator: &Generator, statement: StatementStart) -> Option<Id> {
        let id = self.last_id.get() + 1;
        let range_end = self.range_end.get();
        let is_usable = id <= range_end
            && statement.0 as u64 == self.statement_start.get()
            && generator.last_id.load(Acquire) == range_end;
        is_usable.then(|| {
            self.last_id.set(id);
            Id(id as i64)
        })
    }

    /// Reserves a new range in the current block, unless that is full or is before `coarse_clock` or
    /// the statement. The caller must then use [`Self::generate_id`].
    #[inline(always)]
    pub fn try_reserve_range(
        &self,
        generator: &Generator,
        statement: StatementStart,
        coarse_clock: UnixMs,
    ) -> Option<Id> {
        self.track_statement(statement);
        let block_time = self.block_time.get() as i64;
        if block_time < coarse_clock.0 || (block_time + 1) * 1000 <= statement.0 {
            return None;
        }
        // The first exchange guesses the counter, because a load would transfer the cache line twice.
        let mut expected = self.range_end.get();
        let mut previous_id = self.last_id.get();
        while (self.block_start.get()..self.block_end.get()).contains(&previous_id) {
            let range_end = (previous_id + self.get_range_size()).min(self.block_end.get());
            match generator.exchange_last_id(expected, range_end) {
                Ok(_) if generator.generation.load(Acquire) == self.generation.get() => {
                    return Some(self.start_range(previous_id + 1, range_end));
                }
                Ok(_) => break,
                Err(current) => {
                    self.run_length.set(0);
                    expected = current;
                    previous_id = current;
                }
            }
        }
        None
    }

    /// The slow path of a single ID. See [`Self::generate_range`] for the arguments.
    pub fn generate_id(
        &self,
        generator: &Generator,
        statement: StatementStart,
        read_clocks: impl Fn() -> ClockReading,
        wake_worker: impl Fn(),
    ) -> Result<Id, GenerateError> {
        self.track_statement(statement);
        self.release_range(generator);
        if generator.get_counter_value() != self.range_end.get() {
            self.run_length.set(0);
        }
        let is_bulk = self.statement_id_count.get() >= BULK_ID_COUNT;
        let ids =
            generator.reserve_ids(self.get_range_size(), is_bulk, read_clocks, wake_worker)?;
        self.set_block(&ids);
        Ok(self.start_range(ids.first_id, ids.last_id))
    }

    /// Generates from one to `max_count` consecutive IDs. Calls `wake_worker` when the generator
    /// needs the background worker.
    pub fn generate_range(
        &self,
        generator: &Generator,
        max_count: usize,
        statement: StatementStart,
        read_clocks: impl Fn() -> ClockReading,
        wake_worker: impl Fn(),
    ) -> Result<IdRange, GenerateError> {
        self.track_statement(statement);
        self.release_range(generator);
        let max_count = max_count as u64;
        let is_bulk = self.statement_id_count.get().saturating_add(max_count) > BULK_ID_COUNT;
        let ids = generator.reserve_ids(max_count, is_bulk, read_clocks, wake_worker)?;
        self.set_block(&ids);
        let first = self.start_range(ids.first_id, ids.last_id);
        self.last_id.set(ids.last_id);
        let count = (ids.last_id - ids.first_id + 1) as usize;
        Ok(IdRange { first, count })
    }

    #[inline(always)]
    pub fn has_unused_ids(&self) -> bool {
        self.last_id.get() < self.range_end.get()
    }

    /// Returns the unused IDs to the counter, unless another backend has advanced it.
    pub fn release_range(&self, generator: &Generator) {
        if self.has_unused_ids() {
            let _ = generator.exchange_last_id(self.range_end.get(), self.last_id.get());
            self.range_end.set(self.last_id.get());
        }
    }

    #[inline(always)]
    fn track_statement(&self, statement: StatementStart) {
        if statement.0 as u64 != self.statement_start.get() {
            self.statement_start.set(statement.0 as u64);
            self.run_length.set(0);
            self.statement_id_count.set(0);
        }
    }

    #[inline(always)]
    fn get_range_size(&self) -> u64 {
        (self.run_length.get() / CALLS_PER_RESERVED_ID).clamp(1, MAX_RANGE_SIZE)
    }

    fn set_block(&self, ids: &ReservedIds) {
        self.block_start.set(ids.block_start);
        self.block_end.set(ids.block_end);
        self.block_time.set(ids.time.0 as u64);
        self.generation.set(ids.generation);
    }

    /// Returns the first ID.
    #[inline(always)]
    fn start_range(&self, first_id: u64, range_end: u64) -> Id {
        let count = range_end - first_id + 1;
        self.last_id.set(first_id);
        self.range_end.set(range_end);
        self.run_length.set(self.run_length.get() + count);
        self.statement_id_count
            .set(self.statement_id_count.get() + count);
        Id(first_id as i64)
    }
}
