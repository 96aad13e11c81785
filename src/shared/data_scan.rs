//! The messages between the background worker and the scan of one database.

use serde::{Deserialize, Serialize};
use snowflake_core::layout::WorkerSlot;
use snowflake_core::time::UnixMs;

pub const MAX_SCAN_MESSAGE_BYTES: usize = 128;

/// The scan does not read the settings, because a reload can change them while it runs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DatabaseScanRequest {
    pub layout_code: i64,
    pub slot: WorkerSlot,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DatabaseScanResult {
    /// The OID of the database. The first scan has none, and only finds `next_database`.
    pub database: Option<u32>,
    /// `None` if the database has no generated ID. Otherwise a time after that of every ID of this
    /// server's slot that is ahead of the clock.
    pub high_water_mark: Option<UnixMs>,
    /// The database with the next higher OID.
    pub next_database: Option<u32>,
}
