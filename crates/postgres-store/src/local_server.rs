//! The server in which the client runs, which can be its own store.

use std::path::PathBuf;

/// The index of the status among the lines of `postmaster.pid`.
const STATUS_LINE_INDEX: usize = 7;

#[derive(Clone, Debug)]
pub struct LocalServer {
    /// The result of `pg_postmaster_start_time()`, in microseconds since 1970. Unlike the system
    /// identifier, it differs in every copy of the server.
    pub start_time_us: i64,
    /// The path of `postmaster.pid`.
    pub pid_file: PathBuf,
}

impl LocalServer {
    /// No signal announces a smart shutdown to a background worker before all sessions have ended.
    pub(crate) fn is_stopping(&self) -> bool {
        let content = std::fs::read(&self.pid_file).unwrap_or_default();
        let status = content.split(|byte| *byte == b'\n').nth(STATUS_LINE_INDEX);
        status.is_some_and(|status| status.starts_with(b"stopping"))
    }
}
