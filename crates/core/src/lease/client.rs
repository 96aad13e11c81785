//! The store half of the lease protocol. Claims, renewals, reconnections and lost responses all use
//! one cycle: read the nodes, plan a write, and send it with a version check. This file has the
//! timing of the cycle, and the module `planner` has its decisions.

use super::borrower::Borrower;
use super::high_water_mark::{CLOCK_POLL_INTERVAL, HighWaterMarkManager};
use super::ownership::NonceTracker;
use super::planner::{
    Claim, ClaimPurpose, PendingWrite, Plan, PlanContext, PlannedWrite, WritePlanner,
    get_min_lease_duration,
};
use super::store_clock::StoreClock;
use super::types::{LeaseCounters, LogEvent, StartupInput};
use crate::config::{Config, Mode};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{NodeChange, ReadScope, Snapshot, StoreEvent, StoreRequest, StoreResponse};
use crate::time::{ClockReading, DurationMs, MonotonicMs};

const MAX_RENEWAL_INTERVAL: DurationMs = DurationMs::from_mins(1);
const INITIAL_BACKOFF: DurationMs = DurationMs::from_millis(100);
const MAX_BACKOFF: DurationMs = DurationMs::from_secs(3);
/// How often a server whose clock was wrong looks for an unreserved slot.
const CLOCK_RECOVERY_INTERVAL: DurationMs = DurationMs::from_secs(2);

pub(super) struct LeaseClient {
    mode: Mode,
    datacenter_id: u32,
    session_timeout: DurationMs,
    planner: WritePlanner,
    borrower: Borrower,
    state: RequestState,
    /// Whether the nodes may have changed since the last read was sent.
    is_snapshot_stale: bool,
    /// Whether the next read needs every slot of the datacenter, although the server has a lease.
    must_read_all_slots: bool,
    /// A claim whose write failed, which the store may nevertheless have applied.
    unacknowledged_claim: Option<Claim>,
    confirmation: Option<Confirmation>,
    last_read_at: MonotonicMs,
    renew_at: MonotonicMs,
    store_clock: StoreClock,
    is_connected: bool,
    error: Option<Error>,
    consecutive_error_count: u32,
    counters: LeaseCounters,
}

/// The position in the cycle of read and write.
enum RequestState {
    Idle,
    /// The last cycle failed or must wait, and the next starts at `until`.
    Backoff {
        until: MonotonicMs,
    },
    Reading(ReadScope),
    /// The write is planned but not sent.
    WritePlanned(PlannedWrite),
    Writing(PendingWrite),
}

/// Permission to join another pool than the recorded one. The next snapshot consumes it.
#[derive(Clone, Copy, PartialEq)]
enum Confirmation {
    /// `snowflake.check_identity` is off.
    BySetting,
    /// It lapses if the read fails, because the operator has seen only the current pool.
    ByOperator,
}

impl LeaseClient {
    pub fn new(
        config: &Config,
        input: &StartupInput,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Self {
        Self {
            mode: config.get_mode(),
            datacenter_id: config.datacenter_id,
            session_timeout: config.get_session_timeout().unwrap_or_default(),
            planner: WritePlanner::new(config, input, manager),
            borrower: Borrower::new(config, now),
            state: RequestState::Idle,
            is_snapshot_stale: true,
            must_read_all_slots: true,
            unacknowledged_claim: None,
            confirmation: (!config.check_identity).then_some(Confirmation::BySetting),
            last_read_at: now.monotonic,
            renew_at: now.monotonic,
            store_clock: StoreClock::default(),
            is_connected: false,
            error: None,
            consecutive_error_count: 0,
            counters: LeaseCounters::default(),
        }
    }

    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    pub fn is_confirmation_pending(&self) -> bool {
        self.confirmation == Some(Confirmation::ByOperator)
    }

    pub fn is_awaiting_response(&self) -> bool {
        matches!(
            self.state,
            RequestState::Reading(_) | RequestState::Writing(_)
        )
    }

    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    pub fn counters(&self) -> LeaseCounters {
        self.counters
    }

    pub fn poll_log_event(&mut self) -> Option<LogEvent> {
        self.planner.log_events.pop_front()
    }

    pub fn poll_request(
        &mut self,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<StoreRequest> {
        let is_store_healthy = self.is_connected && self.error.is_none();
        self.borrower.poll_demand(manager, is_store_healthy, now);
        if let RequestState::WritePlanned(write) = &mut self.state {
            let changes = std::mem::take(&mut write.changes);
            self.state = RequestState::Writing(write.pending.clone());
            return Some(StoreRequest::Write(changes));
        }
        if now.monotonic < self.get_next_read_time(manager, now)? {
            return None;
        }
        let scope = self.choose_read_scope(manager, now);
        self.state = RequestState::Reading(scope);
        self.is_snapshot_stale = false;
        self.last_read_at = now.monotonic;
        Some(StoreRequest::Read(scope))
    }

    /// A renewal reads only the server's own slot, so its cost does not depend on the other servers.
    fn choose_read_scope(
        &self,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> ReadScope {
        let needs_all_slots = self.must_read_all_slots
            || self.unacknowledged_claim.is_some()
            || self.borrower.requested_count().is_some()
            || self.is_clock_recovery_needed(manager, now);
        match manager.lease() {
            Some(lease) if !needs_all_slots => ReadScope::Slot(lease.slot),
            _ => ReadScope::Datacenter(self.datacenter_id),
        }
    }

    pub fn count_borrowed_slots(&self, now: ClockReading) -> u32 {
        self.borrower.count_loans(now.wall)
    }

    /// The next time at which `poll_request` can return a request without an event.
    pub fn poll_timeout(
        &self,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<MonotonicMs> {
        let read_time = self.get_next_read_time(manager, now)?;
        // A correction of the clock can make a clock recovery necessary.
        let clock_poll_time = self
            .store_clock
            .has_skew()
            .then(|| now.monotonic + CLOCK_POLL_INTERVAL);
        [
            Some(read_time),
            clock_poll_time,
            self.borrower.poll_timeout(now),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    pub fn build_read_request(&self) -> StoreRequest {
        StoreRequest::Read(ReadScope::Datacenter(self.datacenter_id))
    }

    fn get_next_read_time(
        &self,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<MonotonicMs> {
        match self.state {
            RequestState::Backoff { until } => Some(until),
            RequestState::Idle
                if self.is_snapshot_stale || self.borrower.requested_count().is_some() =>
            {
                Some(now.monotonic)
            }
            RequestState::Idle => {
                let recovery_time = self
                    .is_clock_recovery_needed(manager, now)
                    .then(|| self.last_read_at + CLOCK_RECOVERY_INTERVAL);
                self.get_renewal_time(manager, now)
                    .into_iter()
                    .chain(recovery_time)
                    .min()
            }
            RequestState::Reading(_) | RequestState::WritePlanned(_) | RequestState::Writing(_) => {
                None
            }
        }
    }

    /// A renewal is due at regular intervals, and when little of the lease remains.
    fn get_renewal_time(
        &self,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<MonotonicMs> {
        let remaining = manager.lease()?.reservation.until - manager.get_next_id_time(now);
        let min_remaining = get_min_lease_duration(manager) / 2;
        Some(
            self.renew_at
                .min(now.monotonic + (remaining - min_remaining)),
        )
    }

    /// Renews immediately, so that a new lease duration or store address takes effect.
    pub fn handle_reload(&mut self, config: &Config, now: ClockReading) {
        self.session_timeout = config.get_session_timeout().unwrap_or_default();
        self.borrower.set_config(config);
        if std::mem::replace(&mut self.mode, config.get_mode()) != self.mode {
            // The other store can have a nonce from before an earlier move.
            self.planner.nonces = NonceTracker::default();
        }
        self.renew_at = now.monotonic;
        self.cancel_backoff(now);
    }

    /// Has an effect only while the server refuses the pool that it has read.
    pub fn handle_confirmation(&mut self, now: ClockReading) {
        if self
            .error
            .take_if(|error| error.kind == ErrorKind::IdentityUnconfirmed)
            .is_some()
        {
            self.confirmation = Some(Confirmation::ByOperator);
            self.cancel_backoff(now);
        }
    }

    pub fn handle_event(
        &mut self,
        event: StoreEvent,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) {
        match event {
            StoreEvent::Response(response) => self.handle_response(response, manager, now),
            StoreEvent::WatchTriggered => {
                self.is_snapshot_stale = true;
                self.cancel_backoff(now);
            }
            StoreEvent::Disconnected => {
                self.is_snapshot_stale = true;
                self.is_connected = false;
                self.planner.registration_timer.handle_outage();
            }
        }
    }

    fn handle_response(
        &mut self,
        response: StoreResponse,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) {
        let has_all_slots = matches!(self.state, RequestState::Reading(ReadScope::Datacenter(_)));
        let pending_write = match std::mem::replace(&mut self.state, RequestState::Idle) {
            RequestState::Writing(pending) => Some(pending),
            _ => None,
        };
        self.is_connected = !matches!(response, StoreResponse::Failed(_));
        match response {
            StoreResponse::Read(snapshot) => {
                match self.plan_write(&snapshot, has_all_slots, manager, now) {
                    Ok(Plan::Write(write)) => self.state = RequestState::WritePlanned(write),
                    Ok(Plan::Nothing) => self.complete_cycle(),
                    Ok(Plan::ReadAllSlots) => {
                        self.must_read_all_slots = true;
                        self.is_snapshot_stale = true;
                    }
                    Ok(Plan::Wait { until, reason }) => {
                        // The pool node can change meanwhile, and has no watch.
                        self.state = RequestState::Backoff {
                            until: until.min(now.monotonic + MAX_BACKOFF),
                        };
                        self.error = Some(reason);
                    }
                    Err(error) => self.start_backoff(error, now),
                }
            }
            StoreResponse::Written { store_clock } => {
                if let Some(pending) = pending_write {
                    self.apply_committed_write(pending, manager, now);
                }
                if let Some(store_clock) = store_clock {
                    self.planner
                        .log_events
                        .extend(
                            self.store_clock
                                .handle_write(store_clock, self.last_read_at, now),
                        );
                }
            }
            StoreResponse::Conflict => self.is_snapshot_stale = true,
            StoreResponse::Failed(error) => {
                if let Some(PendingWrite::Claim(claim)) = pending_write {
                    self.unacknowledged_claim = Some(claim);
                }
                if error.kind == ErrorKind::StoreUnreachable {
                    self.planner.registration_timer.handle_outage();
                }
                self.confirmation
                    .take_if(|source| *source == Confirmation::ByOperator);
                self.counters.store_failure_count += 1;
                self.start_backoff(error, now);
            }
        }
    }

    fn plan_write(
        &mut self,
        snapshot: &Snapshot,
        has_all_slots: bool,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Result<Plan> {
        let allocator = self.planner.build_allocator(snapshot, manager);
        if let Some(claim) = self.unacknowledged_claim.take()
            && let Ok(Some(stored)) = allocator.read_slot(claim.lease.slot)
            && stored.nonce == Some(claim.nonce)
        {
            self.apply_committed_claim(claim, manager, now);
        }
        let context = PlanContext {
            now,
            store_time: self.store_clock.estimate_time(now).unwrap_or(now.wall),
            // A holder needs up to one session timeout to notice an outage, and then one backoff.
            registration_period: self.session_timeout + MAX_BACKOFF,
            has_all_slots,
            is_renewal_due: self
                .get_renewal_time(manager, now)
                .is_some_and(|time| now.monotonic >= time),
            is_clock_recovery_needed: has_all_slots && self.is_clock_recovery_needed(manager, now),
            is_confirmed: self.confirmation.take().is_some(),
        };
        let plan = self.planner.plan_write(&allocator, manager, &context)?;
        if matches!(plan, Plan::Nothing)
            && has_all_slots
            && self.borrower.requested_count().is_some()
        {
            let write = self.store_clock.estimate_time(now).and_then(|store_clock| {
                self.planner.plan_borrowing(
                    &allocator,
                    &self.borrower,
                    manager,
                    &context,
                    store_clock,
                )
            });
            match write {
                Some(write) => return Ok(Plan::Write(write)),
                None => self.borrower.handle_result(&[], manager, now),
            }
        }
        Ok(plan)
    }

    /// See [`WritePlanner::plan_release`].
    pub fn plan_release(
        &mut self,
        snapshot: &Snapshot,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<Vec<NodeChange>> {
        let allocator = self.planner.build_allocator(snapshot, manager);
        self.planner.plan_release(&allocator, manager, now)
    }

    fn apply_committed_write(
        &mut self,
        pending: PendingWrite,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) {
        match pending {
            PendingWrite::Pool(event) => {
                self.planner.log_events.extend(event);
                self.is_snapshot_stale = true;
            }
            PendingWrite::Claim(claim) => self.apply_committed_claim(claim, manager, now),
            PendingWrite::Renewal { until, nonce } => {
                manager.set_lease_end(until);
                self.planner.nonces.acknowledge(nonce);
                self.counters.renewal_count += 1;
                self.renew_at =
                    now.monotonic + MAX_RENEWAL_INTERVAL.min(manager.config().duration / 3);
                self.complete_cycle();
            }
            PendingWrite::Borrowing(loans) => {
                self.borrower.handle_result(&loans, manager, now);
                self.complete_cycle();
            }
            PendingWrite::Registration { nonce } => {
                self.planner.nonces.acknowledge(nonce);
                // The next read waits for the end of the recovery, and then renews.
                self.is_snapshot_stale = true;
                self.renew_at = now.monotonic;
            }
        }
    }

    fn apply_committed_claim(
        &mut self,
        claim: Claim,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) {
        let Claim {
            lease, start_time, ..
        } = claim;
        let slot = lease.slot;
        match claim.purpose {
            ClaimPurpose::NewLease => {
                if lease.reservation.from > manager.get_next_id_time(now) {
                    self.planner
                        .log_events
                        .push_back(LogEvent::ClaimedReservedSlot { slot, start_time });
                }
                manager.switch_lease(lease);
            }
            ClaimPurpose::ClockRecovery => {
                let used_until = manager.get_used_until();
                self.planner.log_events.push_back(LogEvent::ClockRecovery {
                    used_until,
                    slot,
                    start_time,
                });
                manager.switch_lease_and_rewind(lease, start_time);
            }
        }
        self.planner.nonces.acknowledge(claim.nonce);
        self.counters.claim_count += 1;
        self.renew_at = now.monotonic + get_min_lease_duration(manager) / 3;
        self.complete_cycle();
    }

    /// The local clock alone cannot distinguish a clock that was ahead from one that is now behind.
    fn is_clock_recovery_needed(
        &self,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> bool {
        self.store_clock
            .estimate_max_time(now)
            .is_some_and(|store_time| manager.is_far_ahead_of(now.wall.max(store_time)))
    }

    fn start_backoff(&mut self, error: Error, now: ClockReading) {
        let factor = 1 << self.consecutive_error_count.min(10);
        let max_delay_ms = (INITIAL_BACKOFF * factor).min(MAX_BACKOFF).as_millis();
        let delay = DurationMs::from_millis(
            self.planner
                .create_rng()
                .i64(max_delay_ms / 2..=max_delay_ms),
        );
        self.state = RequestState::Backoff {
            until: now.monotonic + delay,
        };
        self.consecutive_error_count = self.consecutive_error_count.saturating_add(1);
        self.error = Some(error);
    }

    pub fn cancel_backoff(&mut self, now: ClockReading) {
        if let RequestState::Backoff { until } = &mut self.state {
            *until = now.monotonic;
        }
    }

    fn complete_cycle(&mut self) {
        self.must_read_all_slots = false;
        self.error = None;
        self.consecutive_error_count = 0;
    }
}
