//! Runs SQL statements through SPI. After an error, the rollback of the enclosing transaction or
//! subtransaction closes the SPI connection.

use std::ptr::{null, null_mut};

use pgrx::pg_sys;

use super::encoding::{from_server_encoding, to_server_encoding};

/// Runs `sql` with a new snapshot, and returns the first value of its result as text, if it has one.
pub fn execute_sql(sql: &str) -> Option<String> {
    let sql = to_server_encoding(sql);
    // SAFETY: the string ends in NUL.
    read_first_value(|| unsafe { pg_sys::SPI_execute(sql.as_ptr(), false, 0) })
}

/// Like `execute_sql`, but the query sees every committed transaction at any isolation level.
pub fn query_latest_snapshot(sql: &str) -> Option<String> {
    let sql = to_server_encoding(sql);
    // SAFETY: the string ends in NUL, and the plan has no parameters. SPI copies the snapshot.
    read_first_value(|| unsafe {
        let plan = pg_sys::SPI_prepare(sql.as_ptr(), 0, null_mut());
        let snapshot = pg_sys::GetLatestSnapshot();
        pg_sys::SPI_execute_snapshot(
            plan,
            null_mut(),
            null(),
            snapshot,
            null_mut(),
            false,
            true,
            0,
        )
    })
}

fn read_first_value(execute: impl FnOnce() -> i32) -> Option<String> {
    // SAFETY: the result table is read only if it has a row, and the value is copied before
    // `SPI_finish` frees it.
    unsafe {
        pg_sys::SPI_connect();
        let status = execute();
        assert!(status > 0, "SPI returned {status}");
        let table = pg_sys::SPI_tuptable
            .as_ref()
            .filter(|table| table.numvals > 0);
        let value = table.map(|table| pg_sys::SPI_getvalue(*table.vals, table.tupdesc, 1));
        let text = value
            .filter(|value| !value.is_null())
            .map(|value| from_server_encoding(value));
        pg_sys::SPI_finish();
        text
    }
}
