//! Starts the background worker: at server start with preloading, and otherwise at the first call that
//! needs it. The entry point is named by a string, so that this module does not import the worker.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use snowflake_core::error::{Error, ErrorKind};
use snowflake_core::time::DurationMs;

use crate::pg::latch::SharedLatch;
use crate::pg::shmem::shared_struct;
use crate::pg::{bgworker, clock, server};

const PROCESS_NAME: &str = "snowflake worker";
const ENTRY_POINT: &str = "snowflake_worker_main";

/// How long a launched worker gets to start, before a call launches another.
const LAUNCH_INTERVAL: DurationMs = DurationMs::from_secs(1);
const NO_SLOT_RETRY_INTERVAL: DurationMs = DurationMs::from_millis(20);

/// Set in the postmaster, and inherited by its children.
static IS_PRELOADED: AtomicBool = AtomicBool::new(false);

/// Called during preloading.
pub fn register_worker() {
    IS_PRELOADED.store(true, Relaxed);
    if get_mode_error().is_none() {
        bgworker::register_static_worker(PROCESS_NAME, ENTRY_POINT);
    }
}

pub fn is_preloaded() -> bool {
    IS_PRELOADED.load(Relaxed)
}

/// Why this server can never have a background worker, or `None` if it can.
pub fn get_mode_error() -> Option<Error> {
    let mode = if server::is_single_user_mode() {
        "single-user mode"
    } else if server::is_binary_upgrade() {
        // The temporary servers of pg_upgrade must not claim a worker id.
        "binary upgrade mode"
    } else {
        return None;
    };
    Some(Error::new(
        ErrorKind::WorkerUnavailable,
        format!("The background worker does not run in {mode}."),
        "Start the server normally, or give the column an explicit value.",
    ))
}

shared_struct! {
    /// The process of the background worker.
    #[derive(Default)]
    pub struct WorkerProcess {
        latch: SharedLatch,
        // An `Option<NonZeroU32>`.
        pid: AtomicU32,
        // A monotonic time.
        next_launch_at: AtomicI64,
        has_launch_failed: AtomicBool,
    }
}

impl WorkerProcess {
    /// Makes the current process the background worker, unless there is one.
    pub fn try_attach_current_process(&self) -> bool {
        let result = self
            .pid
            .compare_exchange(0, std::process::id(), AcqRel, Acquire);
        if result.is_ok() {
            self.latch.attach_current_process();
        }
        result.is_ok()
    }

    pub fn clear_pid(&self) {
        self.pid.store(0, Release);
    }

    /// `None` if the background worker is not running.
    pub fn get_pid(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(self.pid.load(Acquire))
    }

    /// Wakes the background worker, or launches it.
    pub fn wake_process(&self) {
        self.launch_unless_running();
        self.latch.wake_process();
    }

    /// Does not wait for the start. With preloading, the postmaster starts the worker instead.
    pub fn launch_unless_running(&self) {
        if self.get_pid().is_some() || is_preloaded() || get_mode_error().is_some() {
            return;
        }
        let now = clock::read_monotonic_clock();
        let take_turn = |launch_at: i64| (launch_at <= now.0).then_some((now + LAUNCH_INTERVAL).0);
        if self
            .next_launch_at
            .try_update(AcqRel, Acquire, take_turn)
            .is_ok()
        {
            let is_launched = bgworker::launch_dynamic_worker(PROCESS_NAME, ENTRY_POINT);
            self.has_launch_failed.store(!is_launched, Release);
            if !is_launched {
                self.next_launch_at
                    .store((now + NO_SLOT_RETRY_INTERVAL).0, Release);
            }
        }
    }

    /// Whether a call has launched the worker, or is about to.
    pub fn is_launch_expected(&self) -> bool {
        !is_preloaded() && !self.has_launch_failed.load(Acquire) && get_mode_error().is_none()
    }

    pub fn not_running_error(&self) -> Error {
        if let Some(error) = get_mode_error() {
            return error;
        }
        let (detail, hint) = if self.has_launch_failed.load(Acquire) {
            (
                "No background worker slot is free.",
                "End a parallel query or another background worker, or raise max_worker_processes \
                 and restart.",
            )
        } else {
            (
                "The background worker is not running.",
                "The server log has the cause. If it says \"too many background workers\", raise \
                 max_worker_processes and restart.",
            )
        };
        Error::new(ErrorKind::WorkerUnavailable, detail, hint)
    }
}
