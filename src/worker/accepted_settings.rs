//! Keeps the last valid settings for a background worker that starts after an invalid reload. They are
//! in a file, because a crash resets shared memory but not the postmaster's settings.

use std::fs;
use std::io::Write;

use snowflake_core::config::RawSettings;

use crate::pg::process::get_postmaster_start_time_us;
use crate::shared::files::replace_file;

/// PostgreSQL excludes this directory from backups.
const SETTINGS_FILE: &str = "pg_stat_tmp/snowflake_settings.json";

/// After a failure there is no file, and a later worker then refuses invalid settings.
pub fn save_accepted_settings(settings: &RawSettings) {
    let content = (get_postmaster_start_time_us(), settings);
    let _ = fs::remove_file(SETTINGS_FILE);
    let _ = replace_file(SETTINGS_FILE, |file| {
        file.write_all(&serde_json::to_vec(&content)?)
    });
}

/// `None` unless a worker of this postmaster has saved them.
pub fn load_accepted_settings() -> Option<RawSettings> {
    let json = fs::read(SETTINGS_FILE).ok()?;
    let (start_time, settings): (i64, RawSettings) = serde_json::from_slice(&json).ok()?;
    (start_time == get_postmaster_start_time_us()).then_some(settings)
}
