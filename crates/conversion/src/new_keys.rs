//! Selects the keys that a DDL statement has created, for `snowflake.convert_new_tables`.

use crate::catalog::{Catalog, ObjectAddress};
use crate::checks::frameworks::is_migrations_table;
use crate::database::Database;
use crate::findings::{FindingList, Severity};
use crate::keys::KeyMap;
use crate::request::ConversionRequest;

/// Returns `None` if the statement has created no key. It must be called from an event trigger on
/// `ddl_command_end`. `adds_primary_key` is set for `ALTER TABLE ... ADD PRIMARY KEY`.
pub fn build_new_keys_request(
    database: &dyn Database,
    adds_primary_key: bool,
) -> Option<ConversionRequest> {
    let sql =
        include_str!("new_keys.sql").replace(":adds_primary_key", &adds_primary_key.to_string());
    let columns: Vec<ObjectAddress> = database.read_value(&sql);
    (!columns.is_empty()).then_some(ConversionRequest::NewKeys(columns))
}

/// Returns those of `columns` that are `bigint` serial or identity keys, and reports narrower ones.
pub fn select_new_keys(
    catalog: &Catalog,
    columns: &[ObjectAddress],
    candidates: &KeyMap,
    findings: &mut FindingList,
) -> Vec<ObjectAddress> {
    let mut selected = Vec::new();
    for key in columns.iter().filter_map(|column| candidates.get(column)) {
        let column = key.column;
        let is_generated_by_sequence = column.is_identity || key.called_sequence.is_some();
        if !is_generated_by_sequence
            || is_migrations_table(catalog.get_table(column))
            || !catalog.get_parent_columns(column).is_empty()
        {
            continue;
        }
        if catalog.is_narrow(column.type_oid) {
            findings.add(
                Severity::Warning,
                column.get_address(),
                "It keeps its sequence, because it has 32 bits or fewer and a snowflake ID has 64.",
                "Declare it as bigserial or as a bigint identity, or call snowflake_convert().",
            );
        } else {
            selected.push(column.get_address());
        }
    }
    selected
}
