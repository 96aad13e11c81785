//! Transfers the rows of `snowflake_workers` from the background worker to backends, which thus need
//! no store connection. The rows go through a file, because their size has no small bound.

use std::fs;
use std::io::{self, Write};

use snowflake_core::error::Result;
use snowflake_core::worker_list::WorkerListEntry;

use super::files::{file_access_error, replace_file};

/// PostgreSQL excludes this directory from backups.
const WORKER_LIST_FILE: &str = "pg_stat_tmp/snowflake_workers.json";

pub fn write_worker_list(entries: &[WorkerListEntry]) -> Result<()> {
    replace_file(WORKER_LIST_FILE, |file| {
        file.write_all(&serde_json::to_vec(entries)?)
    })
    .map_err(|cause| file_access_error("write", WORKER_LIST_FILE, &cause))
}

pub fn read_worker_list() -> Result<Vec<WorkerListEntry>> {
    fs::read(WORKER_LIST_FILE)
        .and_then(|json| serde_json::from_slice(&json).map_err(io::Error::from))
        .map_err(|cause| file_access_error("read", WORKER_LIST_FILE, &cause))
}
