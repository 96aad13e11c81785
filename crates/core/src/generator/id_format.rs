//! The part of a layout that the generator needs, and the arithmetic of blocks.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::atomic::{AtomicI64, AtomicU32};
use crate::layout::{Layout, WorkerSlot};
use crate::time::{DurationMs, UnixMs};

/// The datacenter id followed by the worker id, as they are in an ID.
pub(super) type SlotIndex = u32;

#[derive(Clone, Copy)]
pub(super) struct IdFormat {
    pub epoch: UnixMs,
    pub end_time: UnixMs,
    time_shift: u8,
    worker_bits: u8,
    sequence_bits: u8,
}

impl IdFormat {
    pub fn contains_time(&self, time: UnixMs) -> bool {
        (self.epoch..self.end_time).contains(&time)
    }

    pub fn get_sequence_mask(&self) -> u64 {
        (1 << self.sequence_bits) - 1
    }

    pub fn get_time(&self, id: u64) -> UnixMs {
        self.epoch + DurationMs::from_millis((id >> self.time_shift) as i64)
    }

    pub fn get_slot_index(&self, id: u64) -> SlotIndex {
        ((id & ((1 << self.time_shift) - 1)) >> self.sequence_bits) as SlotIndex
    }

    pub fn to_slot_index(self, slot: WorkerSlot) -> SlotIndex {
        (slot.datacenter_id << self.worker_bits) | slot.worker_id
    }

    /// The first ID of a block. A time outside the layout's range is clamped.
    pub fn get_block_start(&self, time: UnixMs, slot_index: SlotIndex) -> u64 {
        let elapsed = time.clamp(self.epoch, self.end_time) - self.epoch;
        ((elapsed.as_millis() as u64) << self.time_shift)
            | (u64::from(slot_index) << self.sequence_bits)
    }
}

/// An [`IdFormat`] in shared memory. It changes only while the generator is closed.
#[derive(Default)]
pub(super) struct SharedIdFormat {
    epoch: AtomicI64,
    end_time: AtomicI64,
    widths: AtomicU32,
}

impl SharedIdFormat {
    pub fn store(&self, layout: &Layout) {
        let worker_bits = layout.worker_count().ilog2();
        let widths = [layout.time_shift(), worker_bits, layout.sequence_bits(), 0];
        self.epoch.store(layout.epoch().0, Release);
        self.end_time.store(layout.end_time().0, Release);
        self.widths
            .store(u32::from_ne_bytes(widths.map(|bits| bits as u8)), Release);
    }

    pub fn load(&self) -> IdFormat {
        let [time_shift, worker_bits, sequence_bits, _] = self.widths.load(Acquire).to_ne_bytes();
        let epoch = UnixMs(self.epoch.load(Acquire));
        IdFormat {
            epoch,
            // A backend that overlaps a change can read the fields of two layouts.
            end_time: UnixMs(self.end_time.load(Acquire)).max(epoch),
            time_shift,
            worker_bits,
            sequence_bits,
        }
    }
}
