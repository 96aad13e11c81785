//! The contents of shared memory.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use once_cell::sync::OnceCell;
use snowflake_core::generator::Generator;
use snowflake_core::layout::Layout;
use snowflake_core::time::{DurationMs, MonotonicMs};

use super::data_scan::{DatabaseScanRequest, DatabaseScanResult, MAX_SCAN_MESSAGE_BYTES};
use super::launcher::WorkerProcess;
use super::request_counter::RequestCounter;
use super::status::{MAX_STATUS_BYTES, WorkerStatus};
use crate::guc;
use crate::pg::dsm::Segment;
use crate::pg::shmem::{SharedValue, shared_struct};

static SEGMENT: OnceCell<Segment<SharedState, ParallelGroupId>> = OnceCell::new();

shared_struct! {
    #[derive(Default)]
    pub struct SharedState {
        pub generator: Generator,
        // The code of the layout with which the server has generated IDs, or 0.
        fixed_layout_code: AtomicI64,
        pub status: SharedValue<WorkerStatus, MAX_STATUS_BYTES>,
        pub worker: WorkerProcess,
        pub worker_list_requests: RequestCounter,
        pub confirmation_requests: RequestCounter,
        pub scan_request: SharedValue<Option<DatabaseScanRequest>, MAX_SCAN_MESSAGE_BYTES>,
        pub scan_result: SharedValue<Option<DatabaseScanResult>, MAX_SCAN_MESSAGE_BYTES>,
        pub wait_timer: WaitTimer,
        /// Calls that waited for the background worker.
        pub wait_count: AtomicU64,
        /// Calls that failed because the background worker gave them no ID.
        pub failed_call_count: AtomicU64,
    }
}

impl SharedState {
    /// `None` until the background worker has first allowed an ID. After that, the layout is fixed.
    pub fn get_fixed_layout(&self) -> Option<Layout> {
        Layout::from_code(self.fixed_layout_code.load(Acquire))
    }

    pub fn fix_layout(&self, layout: &Layout) {
        self.fixed_layout_code.store(layout.to_code(), Release);
    }
}

shared_struct! {
    /// The latest ID that the parallel workers of one backend have generated.
    #[derive(Default)]
    pub struct ParallelGroupId {
        pub id: AtomicI64,
        /// An earlier session that had not attached can have left its ID.
        pub leader_pid: AtomicU32,
    }
}

/// Creates the shared memory if necessary, and raises an error if that fails.
pub fn attach_shared_state() -> &'static SharedState {
    SEGMENT.get_or_init(Segment::attach).value
}

/// `None` before [`attach_shared_state`].
pub fn get_attached_state() -> Option<&'static SharedState> {
    SEGMENT.get().map(|segment| segment.value)
}

/// One element for each backend. Empty before [`attach_shared_state`].
pub fn get_parallel_group_ids() -> &'static [ParallelGroupId] {
    SEGMENT.get().map_or(&[], |segment| segment.backend_values)
}

shared_struct! {
    /// When calls began to wait for the background worker. All sessions share one timeout, so that
    /// connections do not accumulate during an outage.
    pub struct WaitTimer {
        started_at: AtomicI64,
        // The last accepted `wait_timeout`. A misspelled name resets the setting in each backend.
        timeout_ms: AtomicI64,
    }
}

impl Default for WaitTimer {
    fn default() -> Self {
        Self {
            started_at: AtomicI64::new(Self::NOT_STARTED),
            timeout_ms: AtomicI64::new(guc::DEFAULT_WAIT_TIMEOUT.as_millis()),
        }
    }
}

impl WaitTimer {
    /// Later than every time, so that the first call to wait lowers it.
    const NOT_STARTED: i64 = i64::MAX;

    pub fn get_timeout(&self) -> DurationMs {
        DurationMs::from_millis(self.timeout_ms.load(Acquire))
    }

    pub fn set_timeout(&self, timeout: DurationMs) {
        self.timeout_ms.store(timeout.as_millis(), Release);
    }

    /// Starts the timer unless it is running, and returns its start time.
    pub fn get_or_start(&self, now: MonotonicMs) -> MonotonicMs {
        MonotonicMs(self.started_at.fetch_min(now.0, AcqRel)).min(now)
    }

    pub fn reset(&self) {
        self.started_at.store(Self::NOT_STARTED, Release);
    }
}
