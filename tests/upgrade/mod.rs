//! Compatibility with earlier releases. CI runs these on every PostgreSQL version.

mod extension_update;
mod layout_record;
mod stored_data;

use harness::list_project_directory;

fn list_frozen_versions() -> Vec<String> {
    list_project_directory("sql/releases", ".sql")
        .iter()
        .map(|path| {
            path.strip_circumfix("sql/releases/snowflake--", ".sql")
                .unwrap()
                .into()
        })
        .collect()
}
