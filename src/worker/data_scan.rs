//! Finds the newest stored ID of a fixed worker id when the data has no mark. A process can connect
//! to only one database, so the background worker runs one scan after another.

use pgrx::pg_sys::Oid;
use snowflake_core::error::{Error, ErrorKind, Result};
use snowflake_core::time::{DurationMs, UnixMs};

use crate::pg::database_task::DatabaseTask;
use crate::shared::data_scan::DatabaseScanRequest;
use crate::shared::state::SharedState;

/// A scan that takes longer shows in `snowflake_status`.
pub const SCAN_REPORT_DELAY: DurationMs = DurationMs::from_secs(2);

pub struct DataScan {
    shared: &'static SharedState,
    database: Option<u32>,
    task: DatabaseTask,
    /// `None` if no database has a generated ID.
    pub high_water_mark: Option<UnixMs>,
}

impl DataScan {
    pub fn start(shared: &'static SharedState, request: DatabaseScanRequest) -> Result<Self> {
        shared.scan_request.store(&Some(request));
        Ok(Self {
            shared,
            database: None,
            task: launch_task(shared, None)?,
            high_water_mark: None,
        })
    }

    /// Returns whether every database has been scanned.
    pub fn poll_completion(&mut self) -> Result<bool> {
        if !self.task.has_exited() {
            return Ok(false);
        }
        let result = self
            .shared
            .scan_result
            .load()
            .filter(|result| result.database == self.database);
        let result = result.ok_or_else(|| {
            scan_error(
                "The process \"snowflake scan\" failed.",
                "The server log has the cause. The background worker retries.",
            )
        })?;
        self.high_water_mark = self.high_water_mark.max(result.high_water_mark);
        if result.next_database.is_none() {
            return Ok(true);
        }
        self.database = result.next_database;
        self.task = launch_task(self.shared, self.database)?;
        Ok(false)
    }
}

fn launch_task(shared: &SharedState, database: Option<u32>) -> Result<DatabaseTask> {
    shared.scan_result.store(&None);
    DatabaseTask::launch(
        "snowflake scan",
        "snowflake_scan_main",
        database.map(Oid::from_u32),
    )
    .ok_or_else(|| {
        scan_error(
            "No background worker slot is free for that.",
            "Raise max_worker_processes, and restart.",
        )
    })
}

pub fn scan_in_progress_error() -> Error {
    scan_error(
        "The search is still running.",
        "Wait for the process \"snowflake scan\" in pg_stat_activity. It reads each table whose ID \
         column is not the first key of an index.",
    )
}

fn scan_error(cause: &str, hint: &str) -> Error {
    let detail =
        format!("Before its first ID, the server must find the newest ID in its data. {cause}");
    Error::new(ErrorKind::WorkerUnavailable, detail, hint)
}
