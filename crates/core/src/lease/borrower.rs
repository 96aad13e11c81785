//! Decides how many worker ids a burst needs beside the server's own, and passes the ranges that the
//! store has acknowledged to the generator. The ranges are not in the state file, so they end with
//! the process.

use std::collections::BTreeMap;

use super::high_water_mark::HighWaterMarkManager;
use crate::config::Config;
use crate::generator::{BorrowedRange, MAX_BORROWED_SLOTS};
use crate::layout::WorkerSlot;
use crate::record::Token;
use crate::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

/// A server that claims a borrowed slot waits for the clock, which it does for at most this long.
pub(super) const BORROW_DURATION: DurationMs = DurationMs::from_secs(2);

/// How often the ranges are extended, and a refused request is repeated.
const REVIEW_INTERVAL: DurationMs = DurationMs::from_secs(1);

/// The lead at which bulk statements wait while more worker ids can be borrowed.
const LEAD_WHILE_GROWING: DurationMs = DurationMs::from_millis(50);

/// Each request of the generator multiplies the number of worker ids by this.
const GROWTH_FACTOR: usize = 4;

/// The ranges that are extended have this multiple of the measured load.
const SPARE_CAPACITY_FACTOR: u64 = 2;

/// A borrowed range, and the token of the write that last extended it.
#[derive(Clone, Copy)]
pub(super) struct Loan {
    pub range: BorrowedRange,
    pub token: Token,
}

pub(super) struct Borrower {
    max_count: usize,
    loans: BTreeMap<WorkerSlot, Loan>,
    /// The claim under which the loans were made.
    lease_token: Option<Token>,
    /// How many slots the next write should borrow or extend.
    requested_count: Option<usize>,
    /// Whether the last request got fewer slots than the load may need.
    is_exhausted: bool,
    /// The time of the last result, and the generator's count of filled blocks at that time.
    reviewed_at: MonotonicMs,
    filled_block_count: u64,
}

impl Borrower {
    pub fn new(config: &Config, now: ClockReading) -> Self {
        let mut borrower = Self {
            max_count: 0,
            loans: BTreeMap::new(),
            lease_token: None,
            requested_count: None,
            is_exhausted: false,
            reviewed_at: now.monotonic,
            filled_block_count: 0,
        };
        borrower.set_config(config);
        borrower
    }

    /// A lower limit takes effect at the next poll.
    pub fn set_config(&mut self, config: &Config) {
        let worker_count = config.max_worker_ids.min(config.layout.worker_count());
        self.max_count = (worker_count as usize - 1).min(MAX_BORROWED_SLOTS);
    }

    pub fn requested_count(&self) -> Option<usize> {
        self.requested_count
    }

    pub fn loans(&self) -> &BTreeMap<WorkerSlot, Loan> {
        &self.loans
    }

    pub fn count_loans(&self, now: UnixMs) -> u32 {
        self.loans
            .values()
            .filter(|loan| loan.range.until > now)
            .count() as u32
    }

    /// Updates [`Self::requested_count`], and the lead at which bulk statements wait.
    pub fn poll_demand(
        &mut self,
        manager: &HighWaterMarkManager<'_>,
        is_store_healthy: bool,
        now: ClockReading,
    ) {
        let lease_token = manager.lease().map(|lease| lease.reservation.token);
        if lease_token != self.lease_token {
            // After a clone of this process, the other holder of the old lease has the same loans.
            self.lease_token = lease_token;
            self.loans.clear();
        }
        let generator = manager.generator();
        if self.loans.len() > self.max_count {
            self.publish_loans(manager, now);
        }
        if self.max_count == 0 || lease_token.is_none() || !is_store_healthy {
            self.requested_count = None;
            generator.set_bulk_lead(None);
            return;
        }

        let is_review_due = now.monotonic >= self.reviewed_at + REVIEW_INTERVAL;
        if self.requested_count.is_none() {
            if generator.is_capacity_requested() && (is_review_due || !self.is_exhausted) {
                let count = (self.count_loans(now.wall) as usize + 1) * GROWTH_FACTOR - 1;
                self.requested_count = Some(count.min(self.max_count));
            } else if is_review_due && self.needs_review() {
                self.is_exhausted = false;
                match self.measure_needed_count(manager, now) {
                    0 => self.finish_review(manager, now),
                    count => self.requested_count = Some(count),
                }
            }
        }
        generator.set_bulk_lead(match (self.is_exhausted, self.loans.is_empty()) {
            (false, _) => Some(LEAD_WHILE_GROWING),
            // A greater lead would leave the borrowed ranges behind.
            (true, false) => Some(BORROW_DURATION - REVIEW_INTERVAL),
            (true, true) => None,
        });
    }

    pub fn poll_timeout(&self, now: ClockReading) -> Option<MonotonicMs> {
        Some(self.reviewed_at + REVIEW_INTERVAL)
            .filter(|time| self.needs_review() && *time > now.monotonic)
    }

    fn needs_review(&self) -> bool {
        self.is_exhausted || !self.loans.is_empty()
    }

    fn measure_needed_count(&self, manager: &HighWaterMarkManager<'_>, now: ClockReading) -> usize {
        let block_count = manager.generator().get_filled_block_count() - self.filled_block_count;
        let elapsed_ms = (now.monotonic - self.reviewed_at).as_millis() as u64;
        let worker_count = (block_count * SPARE_CAPACITY_FACTOR).div_ceil(elapsed_ms) as usize;
        worker_count
            .saturating_sub(1)
            .min(self.count_loans(now.wall) as usize)
    }

    /// Takes the loans that the store has acknowledged, which are none if the request was refused.
    pub fn handle_result(
        &mut self,
        loans: &[Loan],
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) {
        let requested_count = self.requested_count.take().unwrap_or(0);
        self.is_exhausted = loans.len() < requested_count || loans.len() >= self.max_count;
        self.loans
            .extend(loans.iter().map(|loan| (loan.range.slot, *loan)));
        self.finish_review(manager, now);
        manager.generator().clear_capacity_request();
    }

    fn finish_review(&mut self, manager: &HighWaterMarkManager<'_>, now: ClockReading) {
        self.reviewed_at = now.monotonic;
        self.filled_block_count = manager.generator().get_filled_block_count();
        self.publish_loans(manager, now);
    }

    fn publish_loans(&mut self, manager: &HighWaterMarkManager<'_>, now: ClockReading) {
        let mut loans: Vec<Loan> = self
            .loans
            .values()
            .copied()
            .filter(|loan| loan.range.until > now.wall)
            .collect();
        loans.sort_by_key(|loan| std::cmp::Reverse(loan.range.until));
        loans.truncate(self.max_count);
        self.loans = loans
            .into_iter()
            .map(|loan| (loan.range.slot, loan))
            .collect();
        let ranges: Vec<BorrowedRange> = self.loans.values().map(|loan| loan.range).collect();
        manager.generator().set_borrowed_ranges(&ranges);
    }
}
