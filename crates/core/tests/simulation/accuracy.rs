//! Checks the time of each ID of one host against its clock.

use snowflake_core::time::{DurationMs, UnixMs};

use crate::{HOUR, MILLISECOND};

/// After a crash or a claim, a smaller lead must be removed by waiting for the clock.
const MAX_CLOCK_WAIT: DurationMs = DurationMs::from_secs(2);

/// The most that a crash and the rate limiter's burst add to a lead.
const CRASH_LEAD: DurationMs = DurationMs::from_millis(1610);

#[derive(Clone, Copy, Default)]
pub struct AccuracyChecker {
    /// An ID may be ahead of the clock only up to this time: one millisecond after the previous ID,
    /// as in a burst, or a start time that is too far ahead to wait for.
    max_time_ahead: Option<UnixMs>,
    /// The lead over the true time that clocks and claims explain, in addition to `max_lead`.
    explained_lead: DurationMs,
}

impl AccuracyChecker {
    /// `max_burst_time` is the true time plus `max_lead`.
    pub fn check_time(&mut self, time: UnixMs, clock: UnixMs, max_burst_time: UnixMs) {
        assert!(
            time >= clock,
            "accuracy: {time} is before the clock, {clock}"
        );
        assert!(
            time == clock || Some(time) <= self.max_time_ahead,
            "accuracy: {time} is ahead of the clock, {clock}, with no cause"
        );
        let max_time = max_burst_time + self.explained_lead + CRASH_LEAD;
        assert!(
            time <= max_time,
            "accuracy: {time} is after the limit, {max_time}"
        );
        self.allow_time(time + MILLISECOND);
    }

    pub fn handle_start_time(&mut self, start_time: UnixMs, clock: UnixMs) {
        if start_time - clock > MAX_CLOCK_WAIT {
            self.allow_time(start_time);
        }
    }

    pub fn handle_reserved_claim(&mut self, start_time: UnixMs, clock: UnixMs, true_time: UnixMs) {
        self.handle_start_time(start_time, clock);
        self.explained_lead = self.explained_lead.max(start_time - true_time);
    }

    pub fn handle_new_clock(&mut self, clock_skew: DurationMs) {
        self.explained_lead = self.explained_lead.max(clock_skew);
    }

    /// A start time that the host was waiting for can be too far ahead after the step.
    pub fn handle_step_back(&mut self, previous_clock: UnixMs) {
        self.allow_time(previous_clock + MAX_CLOCK_WAIT);
        self.explained_lead += CRASH_LEAD;
    }

    /// The state file records a lead over the earlier clock, which permits one more margin.
    pub fn handle_step_toward_counter(&mut self) {
        self.explained_lead += CRASH_LEAD;
    }

    /// After a promotion or a deletion, no state file shows that the lead of the mark follows a crash.
    pub fn handle_lost_state_file(&mut self) {
        self.explained_lead += CRASH_LEAD;
    }

    pub fn assert_lead_can_exceed_hour(&self, max_lead: DurationMs) {
        let lead = self.explained_lead + max_lead + CRASH_LEAD;
        assert!(
            lead > HOUR,
            "order: a clock recovery with a lead of at most {lead}"
        );
    }

    fn allow_time(&mut self, time: UnixMs) {
        self.max_time_ahead = self.max_time_ahead.max(Some(time));
    }
}
