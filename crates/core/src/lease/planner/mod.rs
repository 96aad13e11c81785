//! Decides, from one snapshot of the store, which write comes next: a change of the pool node, a
//! claim, a renewal, a loan or a release.

mod borrow_writes;
mod plan;
mod pool_writes;
mod slot_writes;

use std::collections::VecDeque;

use fastrand::Rng;

pub(super) use self::plan::{Claim, ClaimPurpose, PendingWrite, Plan, PlanContext, PlannedWrite};
use self::pool_writes::{check_own_store, read_stored_pool};
pub(super) use self::slot_writes::get_min_lease_duration;
use super::allocator::{SlotPreferences, WorkerIdAllocator};
use super::high_water_mark::HighWaterMarkManager;
use super::ownership::{NonceTracker, Ownership, check_ownership, is_rolled_back};
use super::pool::{PoolDecision, RegistrationTimer};
use super::types::{LogEvent, StartupInput, StoredState};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::record::{FileOrigin, Lease, corrupt_state_file_error};
use crate::store::Snapshot;
use crate::time::ClockReading;

pub(super) struct WritePlanner {
    datacenter_id: u32,
    draw_random: fn() -> u64,
    preferences: SlotPreferences,
    /// Whether the server ran before in this boot, and so is not a short-lived server.
    is_restarted: bool,
    /// The lease in a state file that this server cannot resume, until it has a lease of its own.
    source_lease: Option<Lease>,
    has_compared_source_lease: bool,
    /// Whether this server found lost writes, and the pool node does not announce a recovery yet.
    must_announce_recovery: bool,
    is_mostly_reserved: bool,
    logged_unreadable_node: Option<Error>,
    pub nonces: NonceTracker,
    pub registration_timer: RegistrationTimer,
    pub log_events: VecDeque<LogEvent>,
}

impl WritePlanner {
    /// Passes to `manager` what the server may take from its state file.
    pub fn new(
        config: &Config,
        input: &StartupInput,
        manager: &mut HighWaterMarkManager<'_>,
    ) -> Self {
        let mut planner = Self {
            datacenter_id: config.datacenter_id,
            draw_random: input.draw_random,
            preferences: SlotPreferences::default(),
            is_restarted: false,
            source_lease: None,
            has_compared_source_lease: false,
            must_announce_recovery: false,
            is_mostly_reserved: false,
            logged_unreadable_node: None,
            nonces: NonceTracker::default(),
            registration_timer: RegistrationTimer::default(),
            log_events: VecDeque::new(),
        };
        if let StoredState::Corrupt(reason) = &input.stored_state {
            planner
                .log_events
                .push_back(LogEvent::CorruptStateFile(corrupt_state_file_error(reason)));
        }
        let Some((record, origin)) = input.stored_state.get_record() else {
            return planner;
        };
        manager.set_pool_id(record.pool_id);
        if record.slot.datacenter_id == config.datacenter_id {
            let is_copy_of_fixed_id = record.lease_scope.has_fixed_id() && !origin.is_original();
            let source_worker_id = is_copy_of_fixed_id.then_some(record.slot.worker_id);
            manager.set_excluded_worker_id(source_worker_id.or(record.excluded_worker_id));
        }
        let lease = record.get_lease().filter(|_| {
            config
                .get_lease_scope()
                .accepts_lease_of(&record.lease_scope)
        });
        if origin == FileOrigin::SameBoot {
            planner.is_restarted = true;
            planner.preferences.preferred = Some(record.slot);
            if let Some(lease) = lease {
                manager.switch_lease(lease);
            }
        } else {
            // The lease belongs to the source of the copy or of the disk snapshot.
            planner.preferences.avoided = Some(record.slot);
            planner.source_lease = lease.filter(|_| record.pool_id.is_some());
        }
        planner.preferences.excluded_worker_id = manager.excluded_worker_id();
        planner
    }

    pub fn build_allocator<'a>(
        &self,
        snapshot: &'a Snapshot,
        manager: &HighWaterMarkManager<'_>,
    ) -> WorkerIdAllocator<'a> {
        WorkerIdAllocator::new(snapshot, manager.layout(), self.datacenter_id)
    }

    pub fn plan_write(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        manager: &mut HighWaterMarkManager<'_>,
        context: &PlanContext,
    ) -> Result<Plan> {
        check_own_store(allocator, manager, context)?;
        let stored_pool = read_stored_pool(allocator, context)?;
        let recovery_id = stored_pool.and_then(|pool| pool.record.recovery_id);
        self.registration_timer
            .handle_read(recovery_id, context.now.monotonic);
        let decision = self.check_pool(stored_pool, manager, context)?;
        if let Err(error) = allocator.check_layout() {
            if error.kind == ErrorKind::LayoutMismatch {
                manager.drop_lease();
            }
            return Err(error);
        }
        manager.layout().check_clock(context.now.wall)?;
        let pool = match decision {
            PoolDecision::Join(pool) => pool,
            PoolDecision::Create => return Ok(self.plan_pool_creation(allocator, manager, context)),
            PoolDecision::Restore { id, replaced_id } => {
                return Ok(self.plan_pool_restoration(allocator, id, replaced_id, manager));
            }
        };
        self.join_pool(pool.id, manager);
        if context.has_all_slots {
            self.log_pool_condition(allocator, manager.lease().is_none(), context.now);
        }
        let ownership = self.verify_lease(allocator, manager, context.now);
        if let Some(plan) = self.plan_recovery_change(allocator, pool, manager, context) {
            return Ok(plan);
        }
        self.plan_lease_write(allocator, ownership, manager, context)
    }

    /// Stops the use of a lease that another server uses too, and notes evidence of lost writes.
    fn verify_lease(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> Option<Ownership> {
        let Some(lease) = manager.lease() else {
            // The source's lease is evidence only once: its holder may never return to restore it.
            let is_first_read = self.source_lease.is_some() && !self.has_compared_source_lease;
            self.has_compared_source_lease = true;
            self.must_announce_recovery |=
                is_first_read && self.find_lost_source_lease(allocator).is_some();
            return None;
        };
        self.source_lease = None;
        let slot = lease.slot;
        let ownership = check_ownership(
            allocator,
            lease,
            &self.nonces,
            manager.get_next_id_time(now),
        );
        match ownership {
            Ownership::Owned { .. } | Ownership::Superseded => {}
            Ownership::Restorable { used_until } => {
                if used_until > manager.get_used_until() {
                    manager.skip_to(used_until);
                }
                self.must_announce_recovery = true;
            }
            Ownership::Taken => {
                manager.drop_lease();
                self.log_events.push_back(LogEvent::LeaseLost { slot });
                self.must_announce_recovery = true;
            }
            Ownership::SharedToken => {
                manager.drop_lease();
                self.log_events.push_back(LogEvent::SharedToken { slot });
                self.preferences.avoided = Some(slot);
            }
        }
        Some(ownership)
    }

    fn find_lost_source_lease(&self, allocator: &WorkerIdAllocator<'_>) -> Option<Lease> {
        self.source_lease
            .filter(|lease| is_rolled_back(allocator, *lease))
    }

    /// Other servers do not read the slot of a new claim, so the claiming server counts it.
    fn log_pool_condition(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        is_claiming: bool,
        now: ClockReading,
    ) {
        let error = allocator.find_unreadable_node();
        if error != self.logged_unreadable_node {
            self.log_events
                .extend(error.clone().map(LogEvent::UnreadableNode));
            self.logged_unreadable_node = error;
        }
        let reserved_count = (allocator.count_reserved_slots(now.wall) + u32::from(is_claiming))
            .min(allocator.layout.worker_count());
        let is_mostly_reserved = is_more_than_half(reserved_count, allocator);
        if is_mostly_reserved && !self.is_mostly_reserved {
            let worker_count = allocator.layout.worker_count();
            self.log_events.push_back(LogEvent::PoolMostlyReserved {
                reserved_count,
                worker_count,
            });
        }
        self.is_mostly_reserved = is_mostly_reserved;
    }

    pub fn create_rng(&self) -> Rng {
        Rng::with_seed((self.draw_random)())
    }
}

fn is_more_than_half(slot_count: u32, allocator: &WorkerIdAllocator<'_>) -> bool {
    2 * slot_count > allocator.layout.worker_count()
}
