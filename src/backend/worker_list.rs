//! Requests the rows of `snowflake_workers` from the background worker.

use snowflake_core::config::Mode;
use snowflake_core::error::Result;
use snowflake_core::time::DurationMs;
use snowflake_core::worker_list::WorkerListEntry;

use super::wait::{self, WorkerWait};
use crate::pg::clock;
use crate::shared::state::attach_shared_state;
use crate::shared::worker_list::read_worker_list;

/// A request is lost if the store session ends while it is in progress.
const RESEND_INTERVAL: DurationMs = DurationMs::from_secs(1);

pub fn fetch_worker_list() -> Result<Vec<WorkerListEntry>> {
    let shared = attach_shared_state();
    let request = shared.worker_list_requests.add_request();
    let started_at = clock::read_monotonic_clock();
    let mut resend_at = started_at + RESEND_INTERVAL;
    let mut worker_wait = WorkerWait::new(shared);
    while !shared.worker_list_requests.is_completed(request) {
        let status = shared.status.load();
        if status.mode == Some(Mode::Fixed) {
            return Ok(Vec::new());
        }
        let connection_error = status.get_current_error().filter(|_| !status.is_connected);
        if let Some(error) =
            connection_error.or_else(|| wait::get_timeout_error(shared, &status, started_at))
        {
            return Err(error);
        }
        if clock::read_monotonic_clock() >= resend_at {
            resend_at += RESEND_INTERVAL;
            shared.worker_list_requests.add_request();
            shared.worker.wake_process();
        }
        worker_wait.sleep();
    }
    read_worker_list()
}
