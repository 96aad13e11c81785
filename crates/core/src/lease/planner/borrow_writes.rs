//! Plans the write that borrows free worker slots, or extends their ranges.

use super::pool_writes::read_stored_pool;
use super::{PendingWrite, PlanContext, PlannedWrite, WritePlanner};
use crate::generator::BorrowedRange;
use crate::lease::allocator::{FreeSlot, WorkerIdAllocator};
use crate::lease::borrower::{BORROW_DURATION, Borrower, Loan};
use crate::lease::high_water_mark::HighWaterMarkManager;
use crate::record::{Reservation, Token};
use crate::time::UnixMs;

impl WritePlanner {
    /// Called when the lease is registered and needs no write. `store_clock` is an estimate that is
    /// not ahead of the store's clock. Returns `None` if no slot can be borrowed.
    pub fn plan_borrowing(
        &self,
        allocator: &WorkerIdAllocator<'_>,
        borrower: &Borrower,
        manager: &HighWaterMarkManager<'_>,
        context: &PlanContext,
        store_clock: UnixMs,
    ) -> Option<PlannedWrite> {
        let now = context.now;
        // Neither clock alone can reserve the pool for long.
        let until = store_clock.min(now.wall) + BORROW_DURATION;
        let is_useful =
            until > now.wall + BORROW_DURATION / 2 && manager.get_lead_error(now).is_none();
        let may_lack_holders = self.plan_reconnection_wait(context).is_some()
            || read_stored_pool(allocator, context)
                .ok()??
                .may_lack_holders(context.registration_period);
        if !is_useful || may_lack_holders {
            return None;
        }

        // Each write has a new token, so a clone of this process cannot extend the same range.
        let token = Token((self.draw_random)());
        let find_loan = |free: &FreeSlot| {
            let stored = allocator.read_slot(free.slot).ok()??.reservation;
            borrower
                .loans()
                .get(&free.slot)
                .filter(|loan| loan.token == stored.token)
        };
        let mut free_slots = allocator.list_free_slots(self.preferences, &mut self.create_rng());
        free_slots.retain(|free| {
            free.reserved_until < until
                && (free.reserved_until <= now.wall || find_loan(free).is_some())
        });
        free_slots.sort_by_key(|free| find_loan(free).is_none());
        free_slots.truncate(borrower.requested_count()?);

        let mut changes = Vec::new();
        let mut loans = Vec::new();
        for free in &free_slots {
            let from = free.reserved_until;
            changes
                .push(allocator.build_loan_change(free.slot, Reservation { token, from, until }));
            let range = BorrowedRange {
                slot: free.slot,
                from: find_loan(free).map_or(from, |loan| loan.range.from),
                until,
            };
            loans.push(Loan { range, token });
        }
        (!loans.is_empty()).then_some(PlannedWrite {
            changes,
            pending: PendingWrite::Borrowing(loans),
        })
    }
}
