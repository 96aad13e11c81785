//! The borrowed slots, in shared memory. The background worker writes them under a seqlock. A
//! backend that overlaps a write finds none, and continues with the server's own slot.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::atomic::{AtomicI64, AtomicU32, AtomicU64};
use super::id_format::{IdFormat, SlotIndex};
use super::types::BorrowedRange;
use crate::time::UnixMs;

pub const MAX_BORROWED_SLOTS: usize = if cfg!(feature = "loom") { 1 } else { 255 };

pub(super) struct BorrowedSlots {
    /// Odd during a write.
    version: AtomicU64,
    count: AtomicU32,
    /// In ascending order of their slots.
    entries: [Entry; MAX_BORROWED_SLOTS],
}

#[derive(Default)]
struct Entry {
    slot_index: AtomicU32,
    from: AtomicI64,
    until: AtomicI64,
}

impl Default for BorrowedSlots {
    fn default() -> Self {
        Self {
            version: AtomicU64::new(0),
            count: AtomicU32::new(0),
            entries: std::array::from_fn(|_| Entry::default()),
        }
    }
}

impl BorrowedSlots {
    pub fn replace_ranges(&self, ranges: &[BorrowedRange], format: IdFormat) {
        assert!(ranges.is_sorted_by_key(|range| range.slot));
        // The version is odd already if an earlier background worker exited during a write.
        self.version.fetch_or(1, AcqRel);
        for (entry, range) in self.entries[..ranges.len()].iter().zip(ranges) {
            entry
                .slot_index
                .store(format.to_slot_index(range.slot), Release);
            entry.from.store(range.from.0, Release);
            entry.until.store(range.until.0, Release);
        }
        self.count.store(ranges.len() as u32, Release);
        self.version.fetch_add(1, AcqRel);
    }

    /// The lowest slot from `min_slot_index` on whose range contains `time`.
    pub fn find_slot(&self, time: UnixMs, min_slot_index: u64) -> Option<SlotIndex> {
        let version = self.version.load(Acquire);
        let entries = &self.entries[..self.count.load(Acquire) as usize];
        let found = entries.iter().find_map(|entry| {
            let slot_index = entry.slot_index.load(Acquire);
            let is_usable = u64::from(slot_index) >= min_slot_index
                && (entry.from.load(Acquire)..entry.until.load(Acquire)).contains(&time.0);
            is_usable.then_some(slot_index)
        })?;
        (version.is_multiple_of(2) && self.version.load(Acquire) == version).then_some(found)
    }
}
