//! Takes a conversion's locks without making another transaction the victim of a deadlock.
//!
//! A backend looks for a deadlock once, after it has waited for `deadlock_timeout`, and aborts its
//! own transaction if it finds one. An attempt therefore waits only during an interval in which no
//! backend will look. If it does not get every lock, it releases all of them.

use std::time::{Duration, Instant};

use snowflake_conversion::RelationLock;
use snowflake_core::error::{Error, ErrorKind};

use crate::pg::encoding::{raise_encoded_error, send_notice};
use crate::pg::lock::{lock_relation, try_lock_relation};
use crate::pg::spi::execute_sql;
use crate::pg::transaction::set_function_setting;

/// How long the attempts continue if the caller's `lock_timeout` is 0.
const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_LOCK_WAIT: Duration = Duration::from_millis(8);
/// Other sessions queue behind a waiting request, so this also bounds their delay by one attempt.
const MAX_LOCK_WAIT: Duration = Duration::from_millis(512);

const TIME_TO_NEXT_DEADLOCK_CHECK_SQL: &str = "
    SELECT (extract(epoch FROM least(timeout, (
               SELECT min(waitstart) + timeout - clock_timestamp() FROM pg_locks
               WHERE waitstart + timeout > clock_timestamp()))) * 1000)::bigint
    FROM (SELECT setting::integer * interval '1 ms' FROM pg_settings WHERE name = 'deadlock_timeout'
    ) deadlock(timeout)";

pub struct LockAcquisition {
    pub locks: Vec<RelationLock>,
    retry_timeout: Duration,
    started_at: Instant,
    attempt_started_at: Instant,
    attempt_count: u32,
    /// The index of the lock that the current attempt is requesting.
    pending_index: Option<usize>,
}

impl LockAcquisition {
    pub fn new(locks: Vec<RelationLock>) -> Self {
        let lock_timeout =
            query_duration("SELECT setting FROM pg_settings WHERE name = 'lock_timeout'");
        Self {
            locks,
            retry_timeout: if lock_timeout.is_zero() {
                DEFAULT_RETRY_TIMEOUT
            } else {
                lock_timeout
            },
            started_at: Instant::now(),
            attempt_started_at: Instant::now(),
            attempt_count: 0,
            pending_index: None,
        }
    }

    /// Returns `false`, or raises the error of `lock_timeout`, if a lock is unavailable.
    pub fn try_acquire_all(&mut self) -> bool {
        self.attempt_count += 1;
        self.attempt_started_at = Instant::now();
        let safe_interval = query_duration(TIME_TO_NEXT_DEADLOCK_CHECK_SQL) / 2;
        let deadline = self.attempt_started_at + safe_interval.min(MAX_LOCK_WAIT);
        // Most attempts are short. Every second one waits twice as long, every fourth four times.
        let max_wait = MIN_LOCK_WAIT.saturating_mul(1 << self.attempt_count.trailing_zeros());
        for (index, lock) in self.locks.iter().enumerate() {
            self.pending_index = Some(index);
            if try_lock_relation(lock.oid) {
                continue;
            }
            if index > 0 && is_holder_blocked_by_caller(lock) {
                return false;
            }
            let wait = deadline
                .saturating_duration_since(Instant::now())
                .min(max_wait);
            if wait.as_millis() == 0 {
                return false;
            }
            set_lock_timeout(wait);
            lock_relation(lock.oid);
        }
        self.pending_index = None;
        set_lock_timeout(MAX_LOCK_WAIT);
        true
    }

    /// Lets other sessions run for as long as the attempt delayed them, or raises an error if the
    /// retry timeout has expired. The next attempt requests the unavailable lock first.
    pub fn wait_before_retry(&mut self) {
        let relation = self.pending_index.map_or("a dependent object", |index| {
            self.locks[..=index].rotate_right(1);
            &self.locks[0].name
        });
        if self.started_at.elapsed() >= self.retry_timeout {
            raise_encoded_error(&Error::new(
                ErrorKind::ConversionLockTimeout,
                format!(
                    "Other sessions held locks during {} attempts in {} ms, last on {relation}.",
                    self.attempt_count,
                    self.retry_timeout.as_millis()
                ),
                "Nothing has changed. End long transactions and vacuums or pause the application, \
                 and try again. To retry for longer, set lock_timeout.",
            ));
        }
        if self.attempt_count == 1 {
            send_notice(&format!("waiting for a lock on {relation}"));
        }
        let pause = self
            .attempt_started_at
            .elapsed()
            .clamp(MIN_LOCK_WAIT, MAX_LOCK_WAIT);
        execute_sql(&format!("SELECT pg_sleep({})", pause.as_secs_f64()));
    }
}

/// Whether a wait for `lock` is certain to time out.
fn is_holder_blocked_by_caller(lock: &RelationLock) -> bool {
    let sql = format!(
        "SELECT FROM pg_locks WHERE relation = {} AND granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))",
        lock.oid
    );
    execute_sql(&format!("SELECT EXISTS ({sql})")).as_deref() == Some("t")
}

fn set_lock_timeout(timeout: Duration) {
    set_function_setting("lock_timeout", &timeout.as_millis().to_string());
}

fn query_duration(sql: &str) -> Duration {
    let milliseconds = execute_sql(sql).and_then(|text| text.parse::<i64>().ok());
    Duration::from_millis(milliseconds.expect("the query returns milliseconds").max(0) as u64)
}
