//! Chooses the role that scans a table. A scan evaluates the table's CHECK constraints, generated
//! columns and index expressions, which must not run with the privileges of another role.

use crate::catalog::{Catalog, Relation};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};

pub fn has_untrusted_code(catalog: &Catalog, table: &Relation) -> bool {
    !table.is_owner_trusted && catalog.code_tables.contains(&table.oid)
}

/// Returns the role for a statement that scans `tables`, or `None` if the caller can run it safely.
pub fn select_role(
    catalog: &Catalog,
    tables: &[&Relation],
    findings: &mut FindingList,
) -> Option<Oid> {
    let untrusted = tables
        .iter()
        .find(|table| has_untrusted_code(catalog, table))?;
    let owner = &untrusted.owner_name;
    let Some(obstacle) = tables
        .iter()
        .find(|table| table.owner != untrusted.owner || !table.can_owner_use_schema)
    else {
        return Some(untrusted.owner);
    };
    findings.add(
        Severity::Error,
        untrusted.get_address(),
        format!(
            "Its constraints, indexes or generated columns would run code of {owner} with the caller's \
             privileges, because {owner} cannot alter {}.",
            obstacle.name
        ),
        format!("Make {owner} the owner of that table, with USAGE on its schema. Or check the code, and add this table to ignore."),
    );
    None
}
