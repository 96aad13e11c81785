//! Asks the background worker to accept this server's identity, and waits for the result.

use snowflake_core::error::Result;

use super::wait::{self, WorkerWait};
use crate::pg::clock;
use crate::shared::state::{SharedState, attach_shared_state};
use crate::shared::status::{WorkerState, WorkerStatus};

/// Returns when the server can generate IDs. A request is sent only while the worker refuses, so a
/// call that fails for another reason leaves no confirmation that could apply later.
pub fn confirm_identity() -> Result<()> {
    let shared = attach_shared_state();
    let status = wait_for_result(shared, || true)?;
    if !status
        .get_current_error()
        .is_some_and(|error| error.kind.is_confirmable())
    {
        return check_status(&status);
    }
    let request = shared.confirmation_requests.add_request();
    check_status(&wait_for_result(shared, || {
        shared.confirmation_requests.is_completed(request)
    })?)
}

/// Waits until `is_request_completed`, and the worker can generate IDs or has a permanent error.
fn wait_for_result(
    shared: &'static SharedState,
    is_request_completed: impl Fn() -> bool,
) -> Result<WorkerStatus> {
    let started_at = clock::read_monotonic_clock();
    let mut worker_wait = WorkerWait::new(shared);
    loop {
        // The worker publishes the status that results from a request before it completes the request.
        let is_completed = is_request_completed();
        let status = if is_completed {
            shared.status.load()
        } else {
            WorkerStatus::default()
        };
        let has_permanent_error = status
            .get_current_error()
            .is_some_and(|error| !error.kind.is_transient());
        if has_permanent_error || matches!(status.state, WorkerState::Ready | WorkerState::Degraded)
        {
            return Ok(status);
        }
        if let Some(error) = wait::get_timeout_error(shared, &status, started_at) {
            return Err(error);
        }
        worker_wait.sleep();
    }
}

fn check_status(status: &WorkerStatus) -> Result<()> {
    match status.get_current_error() {
        Some(error) if status.state == WorkerState::Blocked || error.kind.is_confirmable() => {
            Err(error)
        }
        _ => Ok(()),
    }
}
