//! What the background worker tells backends about itself.

use serde::{Deserialize, Serialize};
use snowflake_core::config::Mode;
use snowflake_core::error::Error;
use snowflake_core::lease::LeaseCounters;
use snowflake_core::record::{Lease, PoolId};
use snowflake_core::time::UnixMs;
use strum::IntoStaticStr;

/// The limit for the DETAIL and for the HINT of a recorded error.
const MAX_TEXT_BYTES: usize = 1000;

/// JSON escapes a byte with at most six. The other fields take less than 2000 bytes.
pub const MAX_STATUS_BYTES: usize = 2 * 6 * MAX_TEXT_BYTES + 2000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub state: WorkerState,
    /// `None` until the settings are valid.
    pub mode: Option<Mode>,
    pub lease: Option<Lease>,
    pub pool_id: Option<PoolId>,
    pub borrowed_count: u32,
    pub is_connected: bool,
    /// It remains after recovery, and is current only while the state is degraded or blocked.
    pub last_error: Option<RecordedError>,
    pub counters: LeaseCounters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum WorkerState {
    /// There is no lease yet, and no error.
    #[default]
    Starting,
    Ready,
    /// IDs are generated from the lease despite an error.
    Degraded,
    /// An error prevents generation.
    Blocked,
}

impl WorkerStatus {
    pub fn get_current_error(&self) -> Option<Error> {
        let is_current = matches!(self.state, WorkerState::Degraded | WorkerState::Blocked);
        let recorded = self.last_error.as_ref().filter(|_| is_current)?;
        Some(recorded.error.clone())
    }

    /// Whether the settings are valid and name a store.
    pub fn has_store(&self) -> bool {
        self.mode.is_some_and(Mode::has_store)
    }
}

/// An error of bounded size, and the time at which it first occurred.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedError {
    error: Error,
    pub started_at: UnixMs,
}

impl RecordedError {
    pub fn new(error: &Error, started_at: UnixMs) -> Self {
        let error = Error::new(
            error.kind,
            truncate_utf8(&error.detail),
            truncate_utf8(&error.hint),
        );
        Self { error, started_at }
    }

    pub fn error(&self) -> &Error {
        &self.error
    }
}

fn truncate_utf8(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
