//! Waits for the background worker, and decides when a wait fails and with which error.

use snowflake_core::error::{Error, ErrorKind};
use snowflake_core::store::store_unreachable_error;
use snowflake_core::time::{DurationMs, MonotonicMs};

use crate::pg::latch::{self, WaitEvent};
use crate::pg::{clock, recovery, server};
use crate::shared::launcher;
use crate::shared::state::SharedState;
use crate::shared::status::{WorkerState, WorkerStatus};

/// A worker that is not blocked gets this long, however short `wait_timeout` is. After a crash it
/// waits up to 2 s for the clock, and then writes the state file.
const MIN_WAIT_TIMEOUT: DurationMs = DurationMs::from_secs(4);
const MAX_POLL_INTERVAL: DurationMs = DurationMs::from_millis(50);

/// `pg_reload_conf()` returns before the background worker has read the settings. A call gives it this
/// long before it reports an error in them.
const RELOAD_DELAY: DurationMs = DurationMs::from_millis(250);

/// Polls, because a queue of waiters would need a lock that the fast path does not otherwise need.
pub struct WorkerWait {
    shared: &'static SharedState,
    poll_count: i64,
    started_at: Option<MonotonicMs>,
}

impl WorkerWait {
    pub fn new(shared: &'static SharedState) -> Self {
        Self {
            shared,
            poll_count: 0,
            started_at: None,
        }
    }

    pub fn has_started(&self) -> bool {
        self.started_at.is_some()
    }

    pub fn get_elapsed(&self) -> DurationMs {
        self.started_at
            .map_or_default(|started_at| clock::read_monotonic_clock() - started_at)
    }

    /// The first call wakes the background worker. The interval grows by 1 ms every 8 calls.
    pub fn sleep(&mut self) {
        if self.has_started() {
            self.shared.worker.launch_unless_running();
        } else {
            self.started_at = Some(clock::read_monotonic_clock());
            self.shared.worker.wake_process();
        }
        let interval = DurationMs::from_millis(1 + self.poll_count / 8).min(MAX_POLL_INTERVAL);
        latch::sleep_interruptibly(interval, WaitEvent::Worker);
        self.poll_count += 1;
    }

    /// The error of a call that the generator cannot serve, or `None` if the call should wait.
    pub fn get_blocking_error(&self) -> Option<Error> {
        if let Some(error) = launcher::get_mode_error() {
            return Some(error);
        }
        let status = self.shared.status.load();
        let wait_timer = &self.shared.wait_timer;
        if let Some(error) = status.get_current_error()
            && status.state == WorkerState::Blocked
            && is_permanent(&error)
        {
            // A timer that kept running would shorten the wait for the next transient error.
            wait_timer.reset();
            let may_be_corrected =
                error.kind.is_setting_error() && self.get_elapsed() < RELOAD_DELAY;
            return (!may_be_corrected).then(|| redact_error(error));
        }
        let started_at = wait_timer.get_or_start(clock::read_monotonic_clock());
        get_timeout_error(self.shared, &status, started_at)
    }
}

/// The error of a wait that began at `started_at`, or `None` if the timeout has not expired.
pub fn get_timeout_error(
    shared: &SharedState,
    status: &WorkerStatus,
    started_at: MonotonicMs,
) -> Option<Error> {
    let elapsed = clock::read_monotonic_clock() - started_at;
    if elapsed < shared.wait_timer.get_timeout() {
        return None;
    }
    match status.get_current_error() {
        Some(error) if status.state == WorkerState::Blocked => Some(redact_error(error)),
        _ => (elapsed >= MIN_WAIT_TIMEOUT).then(|| worker_timeout_error(shared, status)),
    }
}

fn is_permanent(error: &Error) -> bool {
    match error.kind {
        // The background worker may not have noticed a promotion yet.
        ErrorKind::Standby => recovery::is_standby(),
        kind => !kind.is_transient(),
    }
}

fn worker_timeout_error(shared: &SharedState, status: &WorkerStatus) -> Error {
    match shared.worker.get_pid() {
        None => shared.worker.not_running_error(),
        Some(_) if status.has_store() && !status.is_connected => {
            store_unreachable_error("The store has not responded within snowflake.wait_timeout.")
        }
        Some(pid) => Error::new(
            ErrorKind::WorkerUnavailable,
            format!("Process {pid} has not responded within snowflake.wait_timeout."),
            "Check that the process is not suspended, and that the disk of the data directory \
             responds.",
        ),
    }
}

/// Removes a DETAIL that can contain host names, unless the current role may see them.
pub fn redact_error(error: Error) -> Error {
    if error.kind.may_contain_hosts() && !server::has_monitor_privileges() {
        let detail = "The details are in the server log, and members of pg_monitor see them.";
        return Error::new(error.kind, detail, &error.hint);
    }
    error
}
