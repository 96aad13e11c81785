//! The input and the result of planning.

use crate::error::Error;
use crate::lease::borrower::Loan;
use crate::lease::types::LogEvent;
use crate::record::{Lease, Nonce};
use crate::store::NodeChange;
use crate::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

pub enum Plan {
    Nothing,
    Write(PlannedWrite),
    /// A claim is needed, and the snapshot has only the server's own slot.
    ReadAllSlots,
    /// Nothing can be written before `until`.
    Wait {
        until: MonotonicMs,
        reason: Error,
    },
}

pub struct PlannedWrite {
    pub changes: Vec<NodeChange>,
    pub pending: PendingWrite,
}

/// The effect of a write after the store has applied it.
#[derive(Clone)]
pub enum PendingWrite {
    Pool(Option<LogEvent>),
    Claim(Claim),
    Renewal {
        until: UnixMs,
        nonce: Nonce,
    },
    Borrowing(Vec<Loan>),
    /// Records the lease again during a recovery, without extending it.
    Registration {
        nonce: Nonce,
    },
}

#[derive(Clone, Copy)]
pub struct Claim {
    pub lease: Lease,
    pub nonce: Nonce,
    pub start_time: UnixMs,
    pub purpose: ClaimPurpose,
}

#[derive(Clone, Copy)]
pub enum ClaimPurpose {
    /// The server has no lease that it can renew.
    NewLease,
    /// The counter is far ahead of the clock, and returns to the clock on another slot.
    ClockRecovery,
}

/// What the lease client knows at the time of a read.
pub struct PlanContext {
    pub now: ClockReading,
    /// The store's clock if a write has reported it, and otherwise the local clock.
    pub store_time: UnixMs,
    /// The longest that a running server needs to reconnect to a store that is available again.
    pub registration_period: DurationMs,
    /// Whether the snapshot has every slot of the datacenter.
    pub has_all_slots: bool,
    pub is_renewal_due: bool,
    pub is_clock_recovery_needed: bool,
    /// Whether the server joins another pool than the one that it has recorded.
    pub is_confirmed: bool,
}
