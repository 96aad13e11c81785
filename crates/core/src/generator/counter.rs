//! The shared counter: what the background worker sets, and how a backend chooses the next block.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use super::borrowed_slots::BorrowedSlots;
use super::id_format::{IdFormat, SharedIdFormat, SlotIndex};
use super::pacing::Pacer;
use super::types::{BorrowedRange, GenerateError, GeneratorLimits};
use crate::layout::{Layout, WorkerSlot};
use crate::time::{ClockReading, DurationMs, UnixMs};

/// Set in `last_id` while the generator is closed. IDs are positive, so none has it.
const CLOSED_BIT: u64 = 1 << 63;

/// A burst that reaches this lead requests more worker ids. A smaller one is not worth a write.
const CAPACITY_REQUEST_LEAD: DurationMs = DurationMs::from_millis(10);

#[repr(C, align(128))]
pub struct Generator {
    pub(super) last_id: AtomicU64,
    /// Concurrent backends take the cache line of `last_id` from each other, so it has no other field.
    padding: [u8; 120],
    /// Incremented at each close.
    pub(super) generation: AtomicU64,
    format: SharedIdFormat,
    own_slot_index: AtomicU32,
    refill_at: AtomicI64,
    ceiling: AtomicI64,
    /// How many times the counter was advanced to the clock.
    clock_advance_count: AtomicU64,
    filled_block_count: AtomicU64,
    is_refill_requested: AtomicBool,
    is_capacity_requested: AtomicBool,
    pacer: Pacer,
    borrowed_slots: BorrowedSlots,
}

/// IDs that one backend has taken from the counter, and their block.
pub(super) struct ReservedIds {
    pub first_id: u64,
    pub last_id: u64,
    pub block_start: u64,
    pub block_end: u64,
    pub time: UnixMs,
    pub generation: u64,
}

impl Default for Generator {
    /// Creates a closed generator, which needs [`Self::set_layout`].
    fn default() -> Self {
        Self {
            last_id: AtomicU64::new(CLOSED_BIT),
            padding: [0; _],
            generation: AtomicU64::new(0),
            format: SharedIdFormat::default(),
            own_slot_index: AtomicU32::new(0),
            refill_at: AtomicI64::new(0),
            ceiling: AtomicI64::new(0),
            clock_advance_count: AtomicU64::new(0),
            filled_block_count: AtomicU64::new(0),
            is_refill_requested: AtomicBool::new(false),
            is_capacity_requested: AtomicBool::new(false),
            pacer: Pacer::default(),
            borrowed_slots: BorrowedSlots::default(),
        }
    }
}

/// The methods for backends.
impl Generator {
    /// Reserves from one to `max_count` IDs of one block. Calls `wake_worker` when the ceiling must
    /// be raised or more worker ids are needed.
    pub(super) fn reserve_ids(
        &self,
        max_count: u64,
        is_bulk: bool,
        read_clocks: impl Fn() -> ClockReading,
        wake_worker: impl Fn(),
    ) -> Result<ReservedIds, GenerateError> {
        loop {
            let generation = self.generation.load(Acquire);
            let last_id = self.last_id.load(Acquire);
            if (last_id & CLOSED_BIT) != 0 {
                set_request(&self.is_refill_requested, &wake_worker);
                return Err(GenerateError::LimitReached);
            }
            let format = self.format.load();
            // An earlier reading than the counter's would overstate the lead.
            let now = read_clocks();
            let (time, first_id) = self.choose_next_id(last_id, format, now.wall, is_bulk);
            if let Some(time) = [now.wall, time]
                .into_iter()
                .find(|time| !format.contains_time(*time))
            {
                return Err(GenerateError::OutOfRange(time));
            }
            if time.0 >= self.refill_at.load(Acquire) {
                set_request(&self.is_refill_requested, &wake_worker);
            }
            if time.0 >= self.ceiling.load(Acquire) {
                return Err(GenerateError::LimitReached);
            }
            if time > now.wall && time > format.get_time(last_id) {
                let lead = time - now.wall;
                let may_advance = self.pacer.may_advance(lead, is_bulk, now.monotonic);
                if lead >= CAPACITY_REQUEST_LEAD || !may_advance {
                    set_request(&self.is_capacity_requested, &wake_worker);
                }
                if !may_advance {
                    return Err(GenerateError::Throttled);
                }
            }

            let sequence_mask = format.get_sequence_mask();
            let block_end = first_id | sequence_mask;
            let new_last_id = first_id.saturating_add(max_count - 1).min(block_end);
            if self.exchange_last_id(last_id, new_last_id).is_ok()
                && self.generation.load(Acquire) == generation
            {
                if (last_id & sequence_mask) == sequence_mask {
                    self.filled_block_count.fetch_add(1, Relaxed);
                }
                return Ok(ReservedIds {
                    first_id,
                    last_id: new_last_id,
                    block_start: first_id & !sequence_mask,
                    block_end,
                    time,
                    generation,
                });
            }
        }
    }

    /// Returns the current value if it is not `expected`.
    #[inline(always)]
    pub(super) fn exchange_last_id(&self, expected: u64, new: u64) -> Result<u64, u64> {
        self.last_id
            .compare_exchange(expected, new, AcqRel, Acquire)
    }

    /// The lowest ID above `last_id` that has a slot of this server and is not before the clock, and
    /// its time. The time can be outside the layout's range, and the ID is then meaningless.
    fn choose_next_id(
        &self,
        last_id: u64,
        format: IdFormat,
        clock: UnixMs,
        is_bulk: bool,
    ) -> (UnixMs, u64) {
        let mut time = format.get_time(last_id);
        if time < clock && !is_bulk {
            let block_start = format.get_block_start(clock, self.own_slot_index.load(Acquire));
            return (clock, self.choose_first_id(block_start, format));
        }
        if time >= clock {
            let last_slot_index = format.get_slot_index(last_id);
            let is_block_full = (!last_id & format.get_sequence_mask()) == 0;
            let min_slot_index = u64::from(last_slot_index) + u64::from(is_block_full);
            match self.find_slot(time, min_slot_index) {
                Some(slot_index) if slot_index == last_slot_index => return (time, last_id + 1),
                Some(slot_index) => return (time, format.get_block_start(time, slot_index)),
                None => {}
            }
        }
        time = clock.max(time + DurationMs::MILLISECOND);
        let slot_index = self.find_slot(time, 0).expect("the own slot qualifies");
        (time, format.get_block_start(time, slot_index))
    }

    /// The lowest slot from `min_slot_index` on that the server may use at `time`.
    fn find_slot(&self, time: UnixMs, min_slot_index: u64) -> Option<SlotIndex> {
        let own = Some(self.own_slot_index.load(Acquire))
            .filter(|slot_index| u64::from(*slot_index) >= min_slot_index);
        let borrowed = self.borrowed_slots.find_slot(time, min_slot_index);
        own.into_iter().chain(borrowed).min()
    }

    /// Chooses the first ID of a new millisecond, so that `id % n` is uniform on a server with little
    /// traffic.
    ///
    /// Multiples of the golden ratio cover the residues more uniformly than random numbers. Unlike a
    /// round robin, they also do so for every second or third ID, which is what each table gets
    /// when an application writes to several tables in turn.
    fn choose_first_id(&self, block_start: u64, format: IdFormat) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        // A multiple of 2, 3, 4, 5, 6, 8, 10, 12 and 16.
        const MODULUS: u64 = 240;
        let advance_count = self.clock_advance_count.fetch_add(1, Relaxed);
        let fraction = advance_count.wrapping_mul(GOLDEN_RATIO) >> 32;
        let target_residue = (fraction * MODULUS) >> 32;
        let sequence = (target_residue + MODULUS - block_start % MODULUS) % MODULUS;
        block_start | (sequence & format.get_sequence_mask())
    }
}

/// The methods for the background worker.
impl Generator {
    /// Closes the generator. If the layout differs, the generator must not have generated an ID.
    pub fn set_layout(&self, layout: &Layout) {
        let used_until = self.close();
        self.format.store(layout);
        self.last_id
            .store(CLOSED_BIT | self.get_last_id_before(used_until), Release);
    }

    /// Starts to generate IDs of `slot` with times from `start_time`. The generator must be closed.
    pub fn open(&self, slot: WorkerSlot, start_time: UnixMs, limits: GeneratorLimits) {
        self.own_slot_index
            .store(self.format.load().to_slot_index(slot), Release);
        self.set_limits(limits);
        let previous = self
            .last_id
            .swap(self.get_last_id_before(start_time), AcqRel);
        assert!(
            (previous & CLOSED_BIT) != 0,
            "the generator was already open"
        );
    }

    /// IDs are positive, even in the first millisecond of the epoch.
    fn get_last_id_before(&self, time: UnixMs) -> u64 {
        let first_id = self.format.load().get_block_start(time, 0);
        first_id.saturating_sub(1)
    }

    pub fn set_limits(&self, limits: GeneratorLimits) {
        self.ceiling.store(limits.ceiling.0, Release);
        self.refill_at
            .store(limits.refill_at.min(limits.ceiling).0, Release);
        self.clear_refill_request();
    }

    /// `ranges` must be in ascending order of their slots.
    pub fn set_borrowed_ranges(&self, ranges: &[BorrowedRange]) {
        self.borrowed_slots
            .replace_ranges(ranges, self.format.load());
    }

    /// Stops generation, and removes the borrowed ranges. Returns a time after that of every ID that
    /// any call has returned or will.
    pub fn close(&self) -> UnixMs {
        let last_id = self.last_id.fetch_or(CLOSED_BIT, AcqRel);
        self.generation.fetch_add(1, AcqRel);
        self.set_borrowed_ranges(&[]);
        self.get_time_after(last_id)
    }

    pub fn set_max_lead(&self, lead: DurationMs) {
        self.pacer.set_max_lead(lead);
    }

    /// Makes statements that generate many IDs wait at this lead, if it is less than the maximum.
    pub fn set_bulk_lead(&self, lead: Option<DurationMs>) {
        self.pacer.set_bulk_lead(lead);
    }

    /// A time after that of every ID generated so far.
    pub fn get_used_until(&self) -> UnixMs {
        self.get_time_after(self.last_id.load(Acquire))
    }

    fn get_time_after(&self, last_id: u64) -> UnixMs {
        let last_id = last_id & !CLOSED_BIT;
        self.format.load().get_time(last_id) + DurationMs::from_millis((last_id > 0).into())
    }

    /// Changes when a backend reserves IDs.
    pub fn get_counter_value(&self) -> u64 {
        self.last_id.load(Relaxed)
    }

    /// How many blocks were used up. Its rate is the number of worker ids that the load needs.
    pub fn get_filled_block_count(&self) -> u64 {
        self.filled_block_count.load(Relaxed)
    }

    pub fn is_refill_requested(&self) -> bool {
        self.is_refill_requested.load(Acquire)
    }

    /// Makes the next backend that passes `refill_at` wake the worker again.
    pub fn clear_refill_request(&self) {
        self.is_refill_requested.store(false, Release);
    }

    /// Whether a burst has taken the counter ahead of the clock since the request was cleared.
    pub fn is_capacity_requested(&self) -> bool {
        self.is_capacity_requested.load(Acquire)
    }

    pub fn clear_capacity_request(&self) {
        self.is_capacity_requested.store(false, Release);
    }
}

fn set_request(is_requested: &AtomicBool, wake_worker: impl Fn()) {
    if !is_requested.swap(true, AcqRel) {
        wake_worker();
    }
}
