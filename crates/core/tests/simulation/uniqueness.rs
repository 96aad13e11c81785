//! Checks that no ID repeats. The check is stricter than that: the time ranges of two claims of one
//! slot must not overlap, so that a fault is found even if the calls happen not to collide.

use std::collections::BTreeMap;

use snowflake_core::layout::{Id, IdFields, WorkerSlot};
use snowflake_core::time::UnixMs;

/// The IDs that one background worker generated under one claim.
#[derive(Debug)]
struct IssuedRange {
    range_number: u64,
    slot: WorkerSlot,
    first_time: UnixMs,
    last_time: UnixMs,
    last_id: Id,
}

#[derive(Default)]
pub struct UniquenessChecker {
    ranges: Vec<IssuedRange>,
    /// The claim under which each millisecond of a borrowed slot was used.
    borrowed_blocks: BTreeMap<(WorkerSlot, UnixMs), u64>,
}

impl UniquenessChecker {
    /// The time of the newest ID of any server.
    pub fn get_max_time(&self) -> Option<UnixMs> {
        let borrowed_times = self.borrowed_blocks.keys().map(|(_, time)| *time);
        self.ranges
            .iter()
            .map(|range| range.last_time)
            .chain(borrowed_times)
            .max()
    }

    pub fn count_borrowed_blocks(&self) -> usize {
        self.borrowed_blocks.len()
    }

    /// The check of the order finds a repeated ID of one server.
    pub fn record_borrowed_id(&mut self, range_number: u64, fields: IdFields) {
        let IdFields { slot, time, .. } = fields;
        let previous = self.borrowed_blocks.insert((slot, time), range_number);
        assert!(
            previous.is_none_or(|other| other == range_number),
            "duplicate: {fields:?} is borrowed twice"
        );
        let owner = self.ranges.iter().find(|range| {
            range.slot == slot && (range.first_time..=range.last_time).contains(&time)
        });
        assert!(
            owner.is_none(),
            "duplicate: {fields:?} is borrowed, and in {owner:?}"
        );
    }

    pub fn record_id(&mut self, range_number: u64, id: Id, fields: IdFields) {
        let IdFields { slot, time, .. } = fields;
        let first_time = match self
            .ranges
            .iter_mut()
            .find(|range| range.range_number == range_number)
        {
            Some(range) => {
                assert!(
                    range.slot == slot && id > range.last_id,
                    "duplicate: {fields:?} after {range:?}"
                );
                range.last_time = time;
                range.last_id = id;
                range.first_time
            }
            None => {
                self.ranges.push(IssuedRange {
                    range_number,
                    slot,
                    first_time: time,
                    last_time: time,
                    last_id: id,
                });
                time
            }
        };
        let borrowed = self
            .borrowed_blocks
            .range((slot, first_time)..=(slot, time))
            .next();
        assert!(
            borrowed.is_none(),
            "duplicate: {fields:?}, in a range from {first_time}, and the borrowed {borrowed:?}"
        );
        for other in &self.ranges {
            let overlaps = other.last_time >= first_time && other.first_time <= time;
            let is_conflict = overlaps && other.slot == slot && other.range_number != range_number;
            assert!(
                !is_conflict,
                "duplicate: {fields:?}, in a range from {first_time}, and {other:?}"
            );
        }
    }
}
