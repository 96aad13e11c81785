//! Limits how far a burst takes the counter ahead of the clock.

use std::sync::atomic::Ordering::Relaxed;

use super::atomic::AtomicI64;
use crate::time::{DurationMs, MonotonicMs};

/// Within this distance beyond its limit, a call waits for the clock. Further ahead, as after a step
/// back of the clock, the rate limiter applies.
const LEAD_TOLERANCE: DurationMs = DurationMs::from_millis(5);

/// How much unused time the rate limiter accumulates, so that a late wake-up costs no throughput.
const RATE_LIMIT_BURST: DurationMs = DurationMs::from_millis(100);

/// Bulk statements stop this much earlier than others, which thus never wait behind them.
const BULK_MARGIN: DurationMs = DurationMs::from_millis(2);

/// A bulk statement whose lead is beyond the borrowed ranges runs this many times slower than the
/// clock, so that it returns to them.
const RETURN_SLOWDOWN: i64 = 4;

#[derive(Default)]
pub(super) struct Pacer {
    max_lead_ms: AtomicI64,
    /// The lead that bulk statements may reach, if it is less than `max_lead_ms`.
    bulk_lead_ms: AtomicI64,
    /// The monotonic time up to which the rate limiter's tokens are consumed.
    tokens_used_until: AtomicI64,
}

impl Pacer {
    pub fn set_max_lead(&self, lead: DurationMs) {
        self.max_lead_ms.store(lead.as_millis(), Relaxed);
    }

    pub fn set_bulk_lead(&self, lead: Option<DurationMs>) {
        self.bulk_lead_ms
            .store(lead.map_or(i64::MAX, DurationMs::as_millis), Relaxed);
    }

    /// Whether the counter may advance to a millisecond that is `lead` ahead of the clock.
    pub fn may_advance(&self, lead: DurationMs, is_bulk: bool, now: MonotonicMs) -> bool {
        let max_lead = DurationMs::from_millis(self.max_lead_ms.load(Relaxed));
        let mut limit = max_lead;
        if is_bulk {
            let bulk_lead = DurationMs::from_millis(self.bulk_lead_ms.load(Relaxed));
            limit = bulk_lead.min(max_lead - BULK_MARGIN).max(DurationMs::ZERO);
        }
        if lead <= limit + LEAD_TOLERANCE {
            return lead <= limit;
        }
        let cost = if lead <= max_lead { RETURN_SLOWDOWN } else { 1 };
        let deadline = if is_bulk { now } else { now + BULK_MARGIN };
        let oldest_token = now - RATE_LIMIT_BURST;
        let consume_token = |used_until: i64| {
            (used_until < deadline.0).then(|| used_until.max(oldest_token.0) + cost)
        };
        self.tokens_used_until
            .try_update(Relaxed, Relaxed, consume_token)
            .is_ok()
    }
}
