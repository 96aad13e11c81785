//! Reads the configuration files with PostgreSQL's parser, as `pg_file_settings` does. That view
//! needs a database connection, which the background worker does not have.

use std::collections::BTreeMap;
use std::ptr::{null, null_mut};

use pgrx::{PgMemoryContexts, pg_sys};
use snowflake_core::config::ConfigEntry;

use super::guc::copy_c_string;

/// A syntax error, or a file that could not be opened. PostgreSQL then applies no entry.
pub struct ParseFailure {
    pub path: String,
    pub line_number: usize,
}

/// Returns the last entry of each name, which is the one that PostgreSQL uses.
pub fn read_config_entries() -> Result<Vec<ConfigEntry>, ParseFailure> {
    let mut context = PgMemoryContexts::new("snowflake configuration files");
    // SAFETY: the result owns its strings, so it outlives the context.
    unsafe { context.switch_to(|_| parse_config_files()) }
}

/// Leaves its allocations in the current memory context.
fn parse_config_files() -> Result<Vec<ConfigEntry>, ParseFailure> {
    let mut head: *mut pg_sys::ConfigVariable = null_mut();
    let mut tail = null_mut();
    let mut entries = BTreeMap::new();
    // SAFETY: the paths end in NUL, and the list has valid nodes whose strings are NULL or end in
    // NUL. Below the level ERROR, the parser adds a failure to the list. A relative path is in the
    // data directory.
    unsafe {
        for (path, is_required) in [
            (pg_sys::ConfigFileName.cast_const(), true),
            (pg_sys::PG_AUTOCONF_FILENAME.as_ptr(), false),
        ] {
            let level = pg_sys::DEBUG5 as i32;
            pg_sys::ParseConfigFile(path, is_required, null(), 0, 0, level, &mut head, &mut tail);
        }
        while let Some(item) = head.as_ref() {
            if !item.errmsg.is_null() {
                return Err(ParseFailure {
                    path: copy_c_string(item.filename),
                    line_number: item.sourceline as usize,
                });
            }
            let name = copy_c_string(item.name);
            let value = copy_c_string(item.value);
            entries.insert(name.to_ascii_lowercase(), ConfigEntry { name, value });
            head = item.next;
        }
    }
    Ok(entries.into_values().collect())
}
