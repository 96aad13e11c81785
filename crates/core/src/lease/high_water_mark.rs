//! The local half of the lease protocol. It keeps the high-water mark in the state file ahead of
//! the counter, and lets backends use only times below the durable mark. It never waits for the
//! store.

use super::types::StartupInput;
use crate::config::{Config, LeaseConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::generator::{Generator, GeneratorLimits};
use crate::layout::{Layout, WorkerSlot};
use crate::record::{Lease, LeaseScope, PoolId, StateFileRecord};
use crate::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

/// The distance from the next ID to a new mark. The mark is raised again after half of it.
const HIGH_WATER_MARK_MARGIN: DurationMs = DurationMs::from_millis(1500);

/// If a crash or a claim puts the first ID at most this far ahead, calls wait for the clock.
const MAX_CLOCK_WAIT: DurationMs = DurationMs::from_secs(2);

/// A smaller difference between the two clocks, or beyond `max_lead`, is jitter.
const CLOCK_TOLERANCE: DurationMs = DurationMs::from_millis(100);

/// How soon a request is reconsidered that the limit on the mark's lead has left unserved.
const REFILL_RETRY_INTERVAL: DurationMs = DurationMs::from_millis(10);

/// How often the wall clock is read while a step of it must be noticed without a backend's request.
pub(super) const CLOCK_POLL_INTERVAL: DurationMs = DurationMs::from_secs(1);

/// After this long with no call, the mark is raised only on request.
const IDLE_TIMEOUT: DurationMs = DurationMs::from_mins(1);

const SAVE_RETRY_INTERVAL: DurationMs = DurationMs::from_millis(200);

/// The minimum lead, beyond `max_lead`, that shows that the clock was wrong.
const MIN_CLOCK_RECOVERY_LEAD: DurationMs = DurationMs::from_hours(1);

pub(super) struct HighWaterMarkManager<'g> {
    generator: &'g Generator,
    generator_state: GeneratorState,
    layout: Layout,
    config: LeaseConfig,
    lease_scope: LeaseScope,
    /// The lease that backends may use after it is durable.
    lease: Option<Lease>,
    /// `None` until this process has a lease. Until then it does not write the state file, which
    /// would make a copy of the file look like an original.
    last_slot: Option<WorkerSlot>,
    pool_id: Option<PoolId>,
    excluded_worker_id: Option<u32>,
    is_unused: bool,
    is_copy: bool,
    /// The last record that is known to be in the state file.
    durable_record: Option<StateFileRecord>,
    last_counter_value: u64,
    last_call_at: Option<MonotonicMs>,
    /// When a backend last requested a higher ceiling.
    last_request: Option<ClockReading>,
    save_failure: Option<SaveFailure>,
    write_count: u64,
}

#[derive(Clone, Copy)]
enum GeneratorState {
    /// The time of the next ID will be at least `min_time`.
    Closed { min_time: UnixMs },
    Open {
        start_time: UnixMs,
        limits: GeneratorLimits,
    },
}

struct SaveFailure {
    error: Error,
    retry_at: MonotonicMs,
}

impl<'g> HighWaterMarkManager<'g> {
    /// Starts with no lease, above the mark of the state file.
    pub fn new(
        generator: &'g Generator,
        config: &Config,
        lease_scope: LeaseScope,
        input: &StartupInput,
    ) -> Self {
        let durable_record = input
            .stored_state
            .get_record()
            .map(|(record, _)| record.clone());
        // The generator is still open if only the background worker restarted.
        let mut min_time = generator.close();
        if let Some(record) = &durable_record {
            min_time = min_time.max(record.high_water_mark);
        }
        generator.set_max_lead(config.lease.max_lead);
        generator.set_bulk_lead(None);
        Self {
            generator,
            generator_state: GeneratorState::Closed { min_time },
            layout: config.layout,
            config: config.lease,
            lease_scope,
            lease: None,
            last_slot: None,
            pool_id: None,
            excluded_worker_id: None,
            is_unused: durable_record
                .as_ref()
                .is_none_or(|record| record.is_unused),
            is_copy: config.check_identity && input.is_copy(),
            durable_record,
            last_counter_value: generator.get_counter_value(),
            last_call_at: None,
            last_request: None,
            save_failure: None,
            write_count: 0,
        }
    }

    pub fn generator(&self) -> &'g Generator {
        self.generator
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn config(&self) -> LeaseConfig {
        self.config
    }

    pub fn set_config(&mut self, config: LeaseConfig) {
        self.config = config;
        self.generator.set_max_lead(config.max_lead);
    }

    pub fn set_lease_scope(&mut self, lease_scope: LeaseScope) {
        self.lease_scope = lease_scope;
    }

    pub fn lease(&self) -> Option<Lease> {
        self.lease
    }

    pub fn write_count(&self) -> u64 {
        self.write_count
    }

    pub fn has_had_lease(&self) -> bool {
        self.last_slot.is_some()
    }

    pub fn pool_id(&self) -> Option<PoolId> {
        self.pool_id
    }

    pub fn set_pool_id(&mut self, pool_id: Option<PoolId>) {
        self.pool_id = pool_id;
    }

    pub fn is_copy(&self) -> bool {
        self.is_copy
    }

    pub fn clear_copy_flag(&mut self) {
        self.is_copy = false;
    }

    pub fn excluded_worker_id(&self) -> Option<u32> {
        self.excluded_worker_id
    }

    pub fn set_excluded_worker_id(&mut self, worker_id: Option<u32>) {
        self.excluded_worker_id = worker_id;
    }

    /// A time after that of every ID generated.
    pub fn get_used_until(&self) -> UnixMs {
        match self.generator_state {
            GeneratorState::Closed { min_time } => min_time,
            GeneratorState::Open { .. } => self.generator.get_used_until(),
        }
    }

    pub fn get_next_id_time(&self, now: ClockReading) -> UnixMs {
        self.get_used_until().max(now.wall)
    }

    pub fn get_error(&self, now: ClockReading) -> Option<Error> {
        let save_error = self
            .save_failure
            .as_ref()
            .map(|failure| failure.error.clone());
        self.layout.check_clock(now.wall).err().or(save_error)
    }

    /// The warning for a lead above `max_lead`, which no burst can cause.
    pub fn get_lead_error(&self, now: ClockReading) -> Option<Error> {
        let lead_end = self.get_lead_error_end();
        (now.wall < lead_end).then(|| {
            Error::new(
                ErrorKind::ClockLead,
                format!(
                    "The time of the next ID is {}, which is more than snowflake.max_lead ahead of \
                     the clock. Either the clock was set back, or every free worker id was still \
                     reserved when this server claimed one.",
                    self.get_used_until()
                ),
                "The lead ends when the clock reaches that time. If the clock is behind, correct \
                 it. Otherwise see \"IDs ahead of the clock\" in docs/operations.md.",
            )
        })
    }

    fn get_lead_error_end(&self) -> UnixMs {
        self.get_used_until() - self.config.max_lead - CLOCK_TOLERANCE
    }

    /// Whether a call would get an ID, after at most one write of the state file.
    pub fn can_generate(&self, now: ClockReading) -> bool {
        let is_below_limit = |limit: UnixMs| self.get_next_id_time(now) < limit;
        self.layout.contains_time(now.wall)
            && self.get_reachable_limit().is_some_and(is_below_limit)
    }

    /// The time up to which IDs can be generated with no response from the store.
    fn get_reachable_limit(&self) -> Option<UnixMs> {
        let ceiling = match self.generator_state {
            GeneratorState::Closed { .. } => None,
            GeneratorState::Open { limits, .. } => Some(limits.ceiling),
        };
        let usable_lease = self.lease.filter(|_| self.save_failure.is_none());
        ceiling.max(usable_lease.map(|lease| lease.reservation.until))
    }

    /// Whether the lead over `clock` is more than the claim of a reserved slot can cause.
    pub fn is_far_ahead_of(&self, clock: UnixMs) -> bool {
        let max_claim_lead = self.config.duration.max(MIN_CLOCK_RECOVERY_LEAD);
        self.get_used_until() - clock > max_claim_lead + self.config.max_lead
    }

    pub fn close_generator(&mut self) {
        if let GeneratorState::Open { .. } = self.generator_state {
            self.generator_state = GeneratorState::Closed {
                min_time: self.generator.close(),
            };
        }
    }

    /// Stops generation, and makes the time of the next ID at least `min_time`.
    pub fn skip_to(&mut self, min_time: UnixMs) {
        self.close_generator();
        let min_time = min_time.max(self.get_used_until());
        self.generator_state = GeneratorState::Closed { min_time };
    }

    /// Changes to a new lease. IDs continue to increase.
    pub fn switch_lease(&mut self, lease: Lease) {
        self.skip_to(lease.reservation.from);
        self.lease = Some(lease);
        self.last_slot = Some(lease.slot);
    }

    /// Changes to a new lease and continues from `start_time`, even if that is below earlier IDs.
    /// The IDs are unique, because the lease starts above every ID of its slot.
    pub fn switch_lease_and_rewind(&mut self, lease: Lease, start_time: UnixMs) {
        self.switch_lease(lease);
        let min_time = start_time.max(lease.reservation.from);
        self.generator_state = GeneratorState::Closed { min_time };
    }

    /// The generator must be closed before the lease is shortened.
    pub fn set_lease_end(&mut self, until: UnixMs) {
        if let Some(lease) = &mut self.lease {
            lease.reservation.until = until;
        }
    }

    pub fn drop_lease(&mut self) {
        self.close_generator();
        self.lease = None;
    }

    /// The record that must be written now, if any.
    pub fn poll_save(&mut self, now: ClockReading) -> Option<StateFileRecord> {
        self.track_calls(now);
        let current_mark = match self.generator_state {
            GeneratorState::Closed { min_time } => min_time,
            GeneratorState::Open { limits, .. } => limits.ceiling,
        };
        let mut high_water_mark = current_mark;
        if let Some(lease) = self.lease
            && self.needs_higher_ceiling(now)
        {
            let target = self
                .compute_high_water_mark(now)
                .min(lease.reservation.until);
            high_water_mark = high_water_mark.max(target);
        }
        self.is_unused &= high_water_mark == current_mark;
        let is_due = match &self.save_failure {
            // Only another write can show that the disk works again.
            Some(failure) => now.monotonic >= failure.retry_at,
            None => high_water_mark > current_mark || !self.is_lease_durable(),
        };
        if is_due {
            self.build_record(high_water_mark, now)
        } else {
            None
        }
    }

    /// The next time at which `poll_save` or the status can change without a backend's request.
    pub fn poll_timeout(&self, now: ClockReading) -> Option<MonotonicMs> {
        let mut deadlines = vec![now.to_monotonic(self.get_lead_error_end())];
        deadlines.extend(self.save_failure.as_ref().map(|failure| failure.retry_at));
        deadlines.extend(
            self.get_reachable_limit()
                .map(|limit| now.to_monotonic(limit)),
        );
        if let Some(wait_end) = self.get_clock_wait_end(now) {
            deadlines.push(now.to_monotonic(wait_end));
        } else if self.generator.is_refill_requested() && self.can_generate(now) {
            deadlines.push(now.monotonic + REFILL_RETRY_INTERVAL);
        }
        if let GeneratorState::Open { limits, .. } = self.generator_state
            && self.is_busy(now)
        {
            deadlines.push(now.to_monotonic(limits.refill_at));
        }
        if self.is_busy(now) || !self.layout.contains_time(now.wall) {
            deadlines.push(now.monotonic + CLOCK_POLL_INTERVAL);
        }
        deadlines
            .into_iter()
            .filter(|deadline| *deadline > now.monotonic)
            .min()
    }

    fn track_calls(&mut self, now: ClockReading) {
        if let GeneratorState::Open { limits, .. } = self.generator_state
            && self.get_next_id_time(now) < limits.refill_at
        {
            // The request came before the last raise, or before a step back of the clock.
            self.generator.clear_refill_request();
        }
        let counter_value = self.generator.get_counter_value();
        if self.generator.is_refill_requested() {
            self.last_request = Some(now);
            self.last_call_at = Some(now.monotonic);
        } else if counter_value != self.last_counter_value {
            self.last_call_at = Some(now.monotonic);
        }
        self.last_counter_value = counter_value;
    }

    fn is_busy(&self, now: ClockReading) -> bool {
        self.last_call_at
            .is_some_and(|time| now.monotonic - time < IDLE_TIMEOUT)
    }

    /// A file that was read at the start may not be synced, so this process must write it once.
    fn is_lease_durable(&self) -> bool {
        let is_current = |record: &StateFileRecord| {
            record.get_lease() == self.lease
                && record.pool_id == self.pool_id
                && record.is_copy == self.is_copy
        };
        self.write_count > 0 && self.durable_record.as_ref().is_some_and(is_current)
    }

    /// The mark follows a step of the clock only on request, so a clock that is wrong while no ID is
    /// requested has no lasting effect. On a busy server it follows a steady clock without a
    /// request, so that calls do not wait for the disk.
    fn needs_higher_ceiling(&self, now: ClockReading) -> bool {
        if !self.layout.contains_time(now.wall) || self.get_clock_wait_end(now).is_some() {
            return false;
        }
        let is_clock_steady = self.last_request.is_some_and(|request| {
            now.wall - request.wall <= (now.monotonic - request.monotonic) + CLOCK_TOLERANCE
        });
        let has_passed_refill = match self.generator_state {
            GeneratorState::Closed { .. } => true,
            GeneratorState::Open { limits, .. } => self.get_next_id_time(now) >= limits.refill_at,
        };
        has_passed_refill && is_clock_steady && self.is_busy(now)
    }

    /// The time of the first ID of a lease, if calls must wait until the clock reaches it.
    fn get_clock_wait_end(&self, now: ClockReading) -> Option<UnixMs> {
        let start_time = match self.generator_state {
            GeneratorState::Closed { min_time } => min_time,
            GeneratorState::Open { start_time, limits } if limits.ceiling <= start_time => {
                start_time
            }
            GeneratorState::Open { .. } => return None,
        };
        (start_time > now.wall && start_time - now.wall <= MAX_CLOCK_WAIT).then_some(start_time)
    }

    fn compute_high_water_mark(&self, now: ClockReading) -> UnixMs {
        let next_id_time = self.get_next_id_time(now);
        let target = next_id_time + HIGH_WATER_MARK_MARGIN;
        // A crash moves the counter to the mark. If each start added a margin to the mark, a crash
        // loop would increase the lead without limit. So the lead of the mark grows only when the
        // counter has already passed it, which takes a clock step or a new claim.
        let mut max_lead = self.config.max_lead + HIGH_WATER_MARK_MARGIN;
        if let Some(record) = &self.durable_record {
            max_lead = max_lead.max(record.high_water_mark - record.saved_at);
        }
        let max_mark = now.wall + max_lead;
        if next_id_time <= max_mark {
            target.min(max_mark)
        } else {
            target
        }
    }

    /// The record for a clean shutdown, with the mark lowered to the counter. The generator must be
    /// closed.
    pub fn build_final_record(&self, now: ClockReading) -> Option<StateFileRecord> {
        self.build_record(self.get_used_until(), now)
    }

    fn build_record(&self, high_water_mark: UnixMs, now: ClockReading) -> Option<StateFileRecord> {
        Some(StateFileRecord {
            layout: self.layout,
            slot: self.last_slot?,
            high_water_mark,
            saved_at: self.layout.clamp_time(now.wall),
            lease_scope: self.lease_scope.clone(),
            reservation: self.lease.map(|lease| lease.reservation),
            pool_id: self.pool_id,
            excluded_worker_id: self.excluded_worker_id,
            is_unused: self.is_unused,
            is_copy: self.is_copy,
        })
    }

    pub fn handle_save_result(&mut self, result: Result<StateFileRecord>, now: ClockReading) {
        match result {
            Ok(record) => {
                self.durable_record = Some(record);
                self.save_failure = None;
                self.write_count += 1;
            }
            Err(error) => {
                let retry_at = now.monotonic + SAVE_RETRY_INTERVAL;
                self.save_failure = Some(SaveFailure { error, retry_at });
            }
        }
    }

    /// Lets backends use the range that the last write made durable.
    pub fn publish_limits(&mut self, now: ClockReading) {
        let Some(record) = &self.durable_record else {
            return;
        };
        let Some(lease) = record.get_lease() else {
            return;
        };
        let ceiling = record.high_water_mark.min(lease.reservation.until);
        let next_id_time = self.get_next_id_time(now).min(ceiling);
        let refill_at = next_id_time + (ceiling - next_id_time) / 2;
        let limits = GeneratorLimits { refill_at, ceiling };
        let start_time = match self.generator_state {
            GeneratorState::Closed { min_time } => {
                self.generator.open(lease.slot, min_time, limits);
                self.last_counter_value = self.generator.get_counter_value();
                min_time
            }
            GeneratorState::Open {
                start_time,
                limits: previous,
            } if ceiling > previous.ceiling => {
                self.generator.set_limits(limits);
                start_time
            }
            GeneratorState::Open { .. } => return,
        };
        self.generator_state = GeneratorState::Open { start_time, limits };
    }
}
