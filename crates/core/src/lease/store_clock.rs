//! Estimates the store's clock from the time of the last write.

use super::types::LogEvent;
use crate::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

const SKEW_WARNING_THRESHOLD: DurationMs = DurationMs::from_secs(5);

#[derive(Default)]
pub(super) struct StoreClock {
    /// The store's time of the last write, and the local monotonic time of its response.
    reading: Option<ClockReading>,
    /// How long before that response the write can have been applied.
    max_delay: DurationMs,
    has_skew: bool,
}

impl StoreClock {
    /// `None` before the first write. The delay of the response makes the estimate early.
    pub fn estimate_time(&self, now: ClockReading) -> Option<UnixMs> {
        self.reading
            .map(|reading| reading.wall + (now.monotonic - reading.monotonic))
    }

    /// The latest time that the store's clock can have. A response waits while a process is suspended.
    pub fn estimate_max_time(&self, now: ClockReading) -> Option<UnixMs> {
        Some(self.estimate_time(now)? + self.max_delay)
    }

    /// Whether the local clock differed from the store's at the last write.
    pub fn has_skew(&self) -> bool {
        self.has_skew
    }

    /// The write was sent after `sent_after`. Returns a warning when a skew begins.
    pub fn handle_write(
        &mut self,
        store_clock: UnixMs,
        sent_after: MonotonicMs,
        now: ClockReading,
    ) -> Option<LogEvent> {
        self.max_delay = now.monotonic - sent_after;
        self.reading = Some(ClockReading {
            wall: store_clock,
            monotonic: now.monotonic,
        });
        let had_skew = self.has_skew;
        self.has_skew = (now.wall - store_clock).abs() > SKEW_WARNING_THRESHOLD;
        (self.has_skew && !had_skew).then_some(LogEvent::ClockSkew {
            local_clock: now.wall,
            store_clock,
        })
    }
}
