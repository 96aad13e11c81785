//! Compares a lease with its slot node, to find who owns the slot and whether the store lost writes.

use super::allocator::WorkerIdAllocator;
use crate::record::{Lease, Nonce, SlotRecord};
use crate::time::UnixMs;

#[derive(Clone, Copy)]
pub(super) enum Ownership {
    /// The node has the lease, with an end that is not earlier.
    Owned { stored_until: UnixMs },
    /// The store lost the lease or a renewal. The node reserves no time from the next ID on for
    /// another server, so the lease can be restored. Times before `used_until` can be in use.
    Restorable { used_until: UnixMs },
    /// The store lost the lease, and the node reserves times of the lease for another server.
    Taken,
    /// Another process has renewed the same claim.
    SharedToken,
    /// A later claim starts at the end of the lease, or the node is unreadable. The lease is valid
    /// until its end, but cannot be renewed.
    Superseded,
}

/// The nonces that this process can have written to its slot node.
#[derive(Default)]
pub(super) struct NonceTracker {
    /// `None` until the store has acknowledged a write of this process. Until then, the node has the
    /// nonce of an earlier process.
    acknowledged: Option<Nonce>,
    /// Writes that were planned since then, any of which the store can have applied.
    unacknowledged: Vec<Nonce>,
}

impl NonceTracker {
    pub fn add_planned(&mut self, nonce: Nonce) {
        self.unacknowledged.push(nonce);
    }

    pub fn acknowledge(&mut self, nonce: Nonce) {
        self.acknowledged = Some(nonce);
        self.unacknowledged.clear();
    }

    fn is_foreign(&self, nonce: Option<Nonce>) -> bool {
        self.acknowledged.is_some()
            && self.acknowledged != nonce
            && nonce.is_none_or(|nonce| !self.unacknowledged.contains(&nonce))
    }
}

pub(super) fn check_ownership(
    allocator: &WorkerIdAllocator<'_>,
    lease: Lease,
    nonces: &NonceTracker,
    next_id_time: UnixMs,
) -> Ownership {
    let owned = lease.reservation;
    let SlotRecord {
        reservation: stored,
        nonce,
        ..
    } = match allocator.read_slot(lease.slot) {
        Ok(Some(record)) => record,
        Ok(None) => {
            return Ownership::Restorable {
                used_until: owned.from,
            };
        }
        Err(_) => return Ownership::Superseded,
    };
    if stored.token == owned.token {
        if stored.until < owned.until {
            Ownership::Restorable {
                used_until: owned.from,
            }
        } else if nonces.is_foreign(nonce) {
            Ownership::SharedToken
        } else {
            Ownership::Owned {
                stored_until: stored.until,
            }
        }
    } else if stored.from >= owned.until {
        Ownership::Superseded
    } else if stored.until <= next_id_time {
        Ownership::Restorable {
            used_until: stored.until,
        }
    } else {
        Ownership::Taken
    }
}

/// Whether the slot node is older than `lease`, which the store once acknowledged to another
/// process. The start of a reservation never decreases. Its end decreases only at a shutdown, which
/// also deletes the live node.
pub(super) fn is_rolled_back(allocator: &WorkerIdAllocator<'_>, lease: Lease) -> bool {
    match allocator.read_slot(lease.slot) {
        Ok(None) => true,
        Ok(Some(SlotRecord {
            reservation: stored,
            ..
        })) if stored.token == lease.reservation.token => {
            stored.until < lease.reservation.until && allocator.is_live(lease.slot)
        }
        Ok(Some(stored)) => stored.reservation.from < lease.reservation.from,
        Err(_) => false,
    }
}
