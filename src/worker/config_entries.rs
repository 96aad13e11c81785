//! Checks that the settings in effect are those that the operator wrote. PostgreSQL ignores an entry
//! with a misspelled name or a rejected value, and the setting then has its default.

use snowflake_core::config::{ConfigEntry, invalid_setting_error, is_snowflake_name};
use snowflake_core::error::{Error, Result, quote_for_message};

use crate::guc;
use crate::pg::config_file::{ParseFailure, read_config_entries};
use crate::pg::guc::{ValueSource, read_setting_text};
use crate::shared::launcher;

/// The check at the start of the background worker.
pub fn check_initial_entries() -> Result<()> {
    // The files can have changed since the postmaster read them. With preloading, these entries are
    // as old as the postmaster.
    if !launcher::is_preloaded() {
        guc::list_loaded_entries(ValueSource::File).try_for_each(guc::check_entry)?;
    }
    check_current_entries(false)
}

/// A file that cannot be parsed is an error if `must_parse`, or if the line is for this extension.
pub fn check_current_entries(must_parse: bool) -> Result<()> {
    guc::list_loaded_entries(ValueSource::CommandLine).try_for_each(guc::check_entry)?;
    let mut entries = match read_config_entries() {
        Ok(entries) => entries,
        Err(failure) if must_parse || is_snowflake_line(&failure) => {
            return Err(parse_failure_error(&failure));
        }
        Err(_) => return Ok(()),
    };
    let is_overridden = |entry: &ConfigEntry| {
        guc::list_loaded_entries(ValueSource::CommandLine)
            .any(|other| other.name.eq_ignore_ascii_case(&entry.name))
    };
    entries.retain(|entry| is_snowflake_name(&entry.name) && !is_overridden(entry));
    entries.iter().try_for_each(guc::check_entry)?;
    entries.iter().try_for_each(check_entry_is_loaded)
}

/// Otherwise the correction of `snowflake.datacenter` to `snowflake.datacenter_id` could start
/// generation with the default datacenter id. Only text has one form that can be compared.
fn check_entry_is_loaded(entry: &ConfigEntry) -> Result<()> {
    match entry.get_setting() {
        Some(setting)
            if setting.is_text()
                && read_setting_text(setting.name()).as_ref() != Some(&entry.value) =>
        {
            Err(invalid_setting_error(
                setting,
                "the value in the configuration file is not in effect",
                "Call pg_reload_conf(). If PostgreSQL skips the reload, the server log names the \
                 entry that it rejects.",
            ))
        }
        _ => Ok(()),
    }
}

fn is_snowflake_line(failure: &ParseFailure) -> bool {
    let content = std::fs::read(&failure.path).unwrap_or_default();
    String::from_utf8_lossy(&content)
        .lines()
        .nth(failure.line_number.saturating_sub(1))
        .is_some_and(|line| {
            line.trim_start()
                .to_ascii_lowercase()
                .starts_with("snowflake")
        })
}

fn parse_failure_error(failure: &ParseFailure) -> Error {
    invalid_setting_error(
        format_args!(
            "the configuration file {}",
            quote_for_message(&failure.path)
        ),
        &format!("line {} could not be parsed", failure.line_number),
        "Write name = 'value', with single quotes, and reload.",
    )
}
