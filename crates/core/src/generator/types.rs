//! The inputs and outputs of the generator.

use crate::layout::{Id, WorkerSlot};
use crate::time::UnixMs;

/// Why no ID can be generated at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GenerateError {
    /// The counter has the maximum lead over the clock. It can advance a millisecond later.
    Throttled,
    /// The generator is closed or at its ceiling, which only the lease state machine can change.
    LimitReached,
    /// The next ID would have this time, which is outside the layout's range.
    OutOfRange(UnixMs),
}

/// The range of times that the lease state machine lets backends use.
#[derive(Clone, Copy, Debug)]
pub struct GeneratorLimits {
    /// Backends request a higher ceiling when the counter reaches this time.
    pub refill_at: UnixMs,
    /// The time of every ID is before this time.
    pub ceiling: UnixMs,
}

/// The server may generate IDs of `slot` with times in `from..until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BorrowedRange {
    pub slot: WorkerSlot,
    pub from: UnixMs,
    pub until: UnixMs,
}

/// One or more consecutive IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdRange {
    pub first: Id,
    pub count: usize,
}

impl IdRange {
    pub fn last(self) -> Id {
        Id(self.first.0 + (self.count - 1) as i64)
    }

    pub fn iter(self) -> impl Iterator<Item = Id> {
        (0..self.count as i64).map(move |offset| Id(self.first.0 + offset))
    }
}
