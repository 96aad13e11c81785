//! Plans the writes of a worker slot's nodes: claims, renewals and releases.

use super::{
    Claim, ClaimPurpose, PendingWrite, Plan, PlanContext, PlannedWrite, WritePlanner,
    is_more_than_half,
};
use crate::error::Result;
use crate::lease::allocator::{FreeSlot, SlotPreferences, WorkerIdAllocator};
use crate::lease::high_water_mark::HighWaterMarkManager;
use crate::lease::ownership::{Ownership, check_ownership};
use crate::lease::types::LogEvent;
use crate::record::{Lease, Nonce, Reservation, Token};
use crate::store::NodeChange;
use crate::time::{ClockReading, DurationMs, UnixMs};

/// What a new server claims in a pool that is more than half reserved, so that short-lived servers
/// do not exhaust it. It is also the minimum that a renewal reserves beyond the counter.
const MIN_LEASE_DURATION: DurationMs = DurationMs::from_mins(1);

/// What a new server claims, and a stopped server keeps, while half of the pool stays unreserved.
const SHORT_LEASE_DURATION: DurationMs = DurationMs::from_mins(10);

impl WritePlanner {
    pub(super) fn plan_lease_write(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        ownership: Option<Ownership>,
        manager: &HighWaterMarkManager<'_>,
        context: &PlanContext,
    ) -> Result<Plan> {
        let recovery_wait = self.plan_recovery_wait(context);
        let (lease, stored_until) = match (manager.lease(), ownership) {
            (Some(lease), Some(Ownership::Owned { stored_until })) => (lease, Some(stored_until)),
            (Some(lease), Some(Ownership::Restorable { .. })) => {
                self.log_events
                    .push_back(LogEvent::ReservationMissing { slot: lease.slot });
                (lease, None)
            }
            _ if !context.has_all_slots => return Ok(Plan::ReadAllSlots),
            _ => {
                return match recovery_wait.or_else(|| self.plan_reconnection_wait(context)) {
                    Some(wait) => Ok(wait),
                    None => self.plan_new_lease(allocator, manager, context.now),
                };
            }
        };
        let is_registered = stored_until.is_some() && allocator.is_registered(lease.slot);
        // A renewal never lowers the stored reservation.
        let current_end = stored_until.unwrap_or(lease.reservation.until);
        // During a recovery a lease is not extended, because the store may have lost a later claim.
        if let Some(wait) = recovery_wait {
            return Ok(if is_registered {
                wait
            } else {
                self.plan_slot_write(allocator, lease, current_end, |nonce| {
                    PendingWrite::Registration { nonce }
                })
            });
        }
        if let Some(plan) = self.plan_clock_recovery(allocator, manager, context) {
            return Ok(plan);
        }
        if is_registered && !context.is_renewal_due {
            return Ok(Plan::Nothing);
        }
        let until = current_end
            .max(context.now.wall + manager.config().duration)
            .max(manager.get_next_id_time(context.now) + get_min_lease_duration(manager));
        Ok(
            self.plan_slot_write(allocator, lease, until, |nonce| PendingWrite::Renewal {
                until,
                nonce,
            }),
        )
    }

    /// Records `lease` with the end `until`. `build_pending` receives the nonce of the write.
    fn plan_slot_write(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        mut lease: Lease,
        until: UnixMs,
        build_pending: impl FnOnce(Nonce) -> PendingWrite,
    ) -> Plan {
        lease.reservation.until = until;
        let nonce = self.draw_nonce();
        Plan::Write(PlannedWrite {
            changes: allocator.build_claim_changes(lease, nonce),
            pending: build_pending(nonce),
        })
    }

    fn plan_new_lease(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Result<Plan> {
        let min_time = manager.get_next_id_time(now);
        let mut free_slot =
            allocator.choose_slot(min_time, self.preferences, &mut self.create_rng())?;
        if let Some(lost) = self
            .find_lost_source_lease(allocator)
            .filter(|lost| lost.slot == free_slot.slot)
        {
            free_slot.reserved_until = free_slot.reserved_until.max(lost.reservation.until);
        }
        Ok(self.plan_claim(
            allocator,
            free_slot,
            min_time,
            ClaimPurpose::NewLease,
            manager,
        ))
    }

    fn plan_clock_recovery(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        manager: &HighWaterMarkManager<'_>,
        context: &PlanContext,
    ) -> Option<Plan> {
        if !context.is_clock_recovery_needed || self.plan_reconnection_wait(context).is_some() {
            return None;
        }
        let clock = context.now.wall;
        let preferences = SlotPreferences {
            avoided: None,
            ..self.preferences
        };
        let free_slot = allocator
            .choose_slot(clock, preferences, &mut self.create_rng())
            .ok()?;
        (free_slot.reserved_until <= clock).then(|| {
            self.plan_claim(
                allocator,
                free_slot,
                clock,
                ClaimPurpose::ClockRecovery,
                manager,
            )
        })
    }

    /// The reservation starts where the previous one ended, and not at the clock. So a server whose
    /// clock was ahead at the claim can use the same lease after the clock is corrected.
    fn plan_claim(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        free_slot: FreeSlot,
        min_time: UnixMs,
        purpose: ClaimPurpose,
        manager: &HighWaterMarkManager<'_>,
    ) -> Plan {
        let start_time = min_time.max(free_slot.reserved_until);
        let max_duration = if self.is_restarted {
            manager.config().duration
        } else if is_more_than_half(allocator.count_reserved_slots(min_time) + 1, allocator) {
            MIN_LEASE_DURATION
        } else {
            SHORT_LEASE_DURATION
        };
        // A claim that starts ahead of the clock must not push later claims of the slot further.
        let until = (min_time + max_duration.min(manager.config().duration))
            .max(start_time + get_min_lease_duration(manager));
        let reservation = Reservation {
            token: Token((self.draw_random)()),
            from: free_slot.reserved_until,
            until,
        };
        let lease = Lease {
            slot: free_slot.slot,
            reservation,
        };
        self.plan_slot_write(allocator, lease, until, |nonce| {
            PendingWrite::Claim(Claim {
                lease,
                nonce,
                start_time,
                purpose,
            })
        })
    }

    /// Shortens or drops the lease in `manager`, whose generator is closed. Returns the changes that
    /// release the rest, or `None` if the store does not hold the lease.
    pub fn plan_release(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<Vec<NodeChange>> {
        let mut lease = manager.lease()?;
        let used_until = manager.get_used_until();
        let Ownership::Owned { .. } = check_ownership(allocator, lease, &self.nonces, used_until)
        else {
            return None;
        };
        let reservation = &mut lease.reservation;
        if is_more_than_half(allocator.count_reserved_slots(now.wall), allocator) {
            reservation.token = Token((self.draw_random)());
            reservation.until = reservation.until.min(used_until);
            manager.drop_lease();
        } else {
            reservation.until = reservation
                .until
                .min(used_until.max(now.wall + SHORT_LEASE_DURATION));
            manager.set_lease_end(reservation.until);
        }
        Some(allocator.build_release_changes(lease, self.draw_nonce()))
    }

    fn draw_nonce(&mut self) -> Nonce {
        let nonce = Nonce((self.draw_random)());
        self.nonces.add_planned(nonce);
        nonce
    }
}

pub fn get_min_lease_duration(manager: &HighWaterMarkManager<'_>) -> DurationMs {
    MIN_LEASE_DURATION.min(manager.config().duration)
}
