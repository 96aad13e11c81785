//! Checks that `snowflake_next()` can take over from the keys' sequences.

use std::collections::BTreeMap;

use crate::Analysis;
use crate::catalog::{Catalog, Column, RelationKind};
use crate::database::{Database, parse_json};
use crate::findings::{FindingList, Severity};
use crate::keys::format_generator_call;
use crate::roles::{has_untrusted_code, select_role};

/// Returns a new ID. If the server cannot generate one, that is an error finding, and the result
/// is the least ID of the current time.
pub fn generate_next_id(
    database: &dyn Database,
    catalog: &Catalog,
    findings: &mut FindingList,
) -> i64 {
    let call = format_generator_call(catalog);
    match database.try_query(&format!("SELECT to_json({call})")) {
        Ok(json) => parse_json(&json),
        Err(message) => {
            findings.add(
                Severity::Blocker,
                call.as_str(),
                format!("It fails on this server, so every insert would fail: {message}."),
                "Call it to see the cause and the fix.",
            );
            read_least_current_id(database, catalog)
        }
    }
}

pub fn read_least_current_id(database: &dyn Database, catalog: &Catalog) -> i64 {
    let schema = &catalog.environment.extension_schema;
    database.read_value(&format!(
        "SELECT to_json({schema}.snowflake_min(statement_timestamp()))"
    ))
}

pub fn check_keys(database: &dyn Database, analysis: &Analysis, findings: &mut FindingList) {
    let catalog = analysis.catalog;
    let mut unchecked_columns = BTreeMap::new();
    for key in analysis.iter_unconverted_keys() {
        let column = key.column;
        if column.is_always_identity && catalog.get_parent_columns(column).is_empty() {
            findings.add(
                Severity::Warning,
                column.get_address(),
                "It loses GENERATED ALWAYS, so PostgreSQL will accept explicit values for it.",
                "To refuse them, grant INSERT and UPDATE on the table's other columns only.",
            );
        }
        if !catalog.is_narrow(column.type_oid) || analysis.next_id <= i64::from(i32::MAX) {
            let columns = catalog.get_column_hierarchy(column).into_iter();
            unchecked_columns.extend(columns.map(|column| (column.get_address(), column)));
        }
    }
    for column in unchecked_columns.into_values() {
        check_greatest_value(database, analysis, column, findings);
    }
    if analysis.iter_unconverted_keys().next().is_some() && !catalog.environment.is_generator_public
    {
        let call = format_generator_call(catalog);
        findings.add(
            Severity::Warning,
            call.as_str(),
            "PUBLIC may not execute it, and every role that inserts rows will call it.",
            format!("For each such role, run: GRANT EXECUTE ON FUNCTION {call} TO role"),
        );
    }
}

fn check_greatest_value(
    database: &dyn Database,
    analysis: &Analysis,
    column: &Column,
    findings: &mut FindingList,
) {
    let catalog = analysis.catalog;
    let table = catalog.get_table(column);
    // Only the owner may scan a table that has its code. Otherwise, `select_role` reports an error.
    let owner_role = select_role(catalog, &[table], findings);
    let is_unsafe = owner_role.is_none() && has_untrusted_code(catalog, table);
    if table.kind != RelationKind::Table || !table.is_owned || is_unsafe {
        return;
    }
    let role = owner_role.unwrap_or(catalog.environment.caller);
    let sql = format!(
        "SELECT to_json(coalesce(max({}), 0)) FROM ONLY {}",
        column.name, table.name
    );
    let greatest_value: i64 = parse_json(&database.query(&sql, Some(role)));
    if greatest_value >= analysis.next_id {
        findings.add(
            Severity::Error,
            column.get_address(),
            format!("It holds {greatest_value}, which is not below the next ID."),
            "Renumber the rows that high. If they are another generator's IDs, set snowflake.layout \
             to its layout.",
        );
    }
}
