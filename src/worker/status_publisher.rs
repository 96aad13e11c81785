//! Publishes the status of the background worker to backends, and logs each change of state.

use snowflake_core::config::Mode;
use snowflake_core::error::{Error, ErrorKind};
use snowflake_core::layout::WorkerSlot;
use snowflake_core::lease::LeaseStatus;

use crate::pg::{clock, ereport};
use crate::shared::state::SharedState;
use crate::shared::status::{RecordedError, WorkerState, WorkerStatus};

pub struct StatusPublisher {
    shared: &'static SharedState,
    published: WorkerStatus,
    logged: StatusSummary,
    settings_error: Option<Error>,
}

/// Omits the DETAIL of the error, which can differ at each retry during an outage.
#[derive(Default, PartialEq)]
struct StatusSummary {
    state: WorkerState,
    slot: Option<WorkerSlot>,
    error_kind: Option<ErrorKind>,
}

impl StatusPublisher {
    pub fn new(shared: &'static SharedState) -> Self {
        Self {
            shared,
            published: WorkerStatus::default(),
            logged: StatusSummary::default(),
            settings_error: None,
        }
    }

    /// Sets or clears the error of the last reload, which every status then includes.
    pub fn set_settings_error(&mut self, error: Option<Error>) {
        if let Some(error) = &error {
            log_warning(error, "The previous settings remain in effect.");
        }
        self.settings_error = error;
    }

    pub fn publish_status(&mut self, status: LeaseStatus, mode: Option<Mode>) {
        let status = add_settings_error(status, self.settings_error.as_ref());
        let summary = StatusSummary {
            state: match (status.can_generate, &status.error) {
                (true, None) => WorkerState::Ready,
                (true, Some(_)) => WorkerState::Degraded,
                (false, Some(_)) => WorkerState::Blocked,
                (false, None) => WorkerState::Starting,
            },
            slot: status.lease.map(|lease| lease.slot),
            error_kind: status.error.as_ref().map(|error| error.kind),
        };
        let mut last_error = self.published.last_error.clone();
        if let Some(error) = &status.error {
            let started_at = match last_error {
                Some(previous) if summary.error_kind == self.logged.error_kind => {
                    previous.started_at
                }
                _ => clock::read_clocks().wall,
            };
            last_error = Some(RecordedError::new(error, started_at));
        }
        let worker_status = WorkerStatus {
            state: summary.state,
            mode,
            lease: status.lease,
            pool_id: status.pool_id,
            borrowed_count: status.borrowed_count,
            is_connected: status.is_connected,
            last_error,
            counters: status.counters,
        };
        if worker_status != self.published {
            self.shared.status.store(&worker_status);
            self.published = worker_status;
        }
        if summary != self.logged {
            log_state_change(&summary, status.error.as_ref());
            self.logged = summary;
        }
    }

    /// Records an error that does not change the state.
    pub fn record_error(&mut self, error: &Error, consequence: &str) {
        log_warning(error, consequence);
        self.published.last_error = Some(RecordedError::new(error, clock::read_clocks().wall));
        self.shared.status.store(&self.published);
    }
}

/// Adds the error of the last reload to a status. It never makes a call fail, and never hides
/// another error.
fn add_settings_error(mut status: LeaseStatus, settings_error: Option<&Error>) -> LeaseStatus {
    status.error = match (status.error, settings_error) {
        (Some(error), Some(settings_error)) => {
            let detail = format!(
                "{} The last reload failed: {}",
                error.detail, settings_error.detail
            );
            Some(Error::new(error.kind, detail, &error.hint))
        }
        (None, Some(settings_error)) if status.can_generate => Some(settings_error.clone()),
        (error, _) => error,
    };
    status
}

fn log_state_change(summary: &StatusSummary, error: Option<&Error>) {
    match (summary.state, summary.slot, error) {
        (WorkerState::Ready, Some(slot), _) => pgrx::log!("snowflake is ready, with {slot}"),
        (WorkerState::Degraded, _, Some(error)) => log_warning(error, "ID generation continues."),
        (WorkerState::Blocked, _, Some(error)) => log_warning(error, "ID generation is stopped."),
        _ => {}
    }
}

fn log_warning(error: &Error, consequence: &str) {
    let detail = format!("{} {consequence}", error.detail);
    ereport::log_warning(&Error::new(error.kind, detail, &error.hint));
}
