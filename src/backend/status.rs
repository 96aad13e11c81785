//! Reads the status of the background worker, which it launches if necessary.

use snowflake_core::time::DurationMs;

use super::wait::WorkerWait;
use crate::pg::clock;
use crate::shared::state::SharedState;
use crate::shared::status::{RecordedError, WorkerState, WorkerStatus};

/// How long a launched worker gets to reach another state than `starting`.
const LAUNCH_TIMEOUT: DurationMs = DurationMs::from_secs(1);

pub fn fetch_status(shared: &'static SharedState) -> WorkerStatus {
    let worker = &shared.worker;
    if worker.get_pid().is_none() {
        worker.launch_unless_running();
        let mut worker_wait = WorkerWait::new(shared);
        while worker.is_launch_expected()
            && shared.status.load().state == WorkerState::Starting
            && worker_wait.get_elapsed() < LAUNCH_TIMEOUT
        {
            worker_wait.sleep();
        }
    }
    if worker.get_pid().is_some() || worker.is_launch_expected() {
        return shared.status.load();
    }
    let now = clock::read_clocks().wall;
    WorkerStatus {
        state: WorkerState::Blocked,
        last_error: Some(RecordedError::new(&worker.not_running_error(), now)),
        ..WorkerStatus::default()
    }
}
