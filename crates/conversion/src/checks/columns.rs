//! Checks that `ALTER COLUMN TYPE` can widen each column.

use std::collections::{HashMap, HashSet};

use crate::Analysis;
use crate::catalog::{Catalog, Column, ObjectAddress, RelationKind};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::graph::find_reachable;
use crate::id_columns::{format_widening, get_wide_type_name};

pub fn check_widened_columns(analysis: &Analysis, findings: &mut FindingList) {
    let catalog = analysis.catalog;
    // For each table, the tables whose ALTER TABLE statements rewrite it.
    let mut rewriting_tables: HashMap<Oid, HashSet<Oid>> = HashMap::new();
    for column in analysis.id_columns.iter_widened() {
        let roots = find_root_columns(catalog, column);
        if let Some((severity, reason, fix)) = find_problem(catalog, column, &roots) {
            findings.add(severity, column.get_address(), reason, fix);
        }
        rewriting_tables
            .entry(column.relation)
            .or_default()
            .insert(roots[0].relation);
    }
    for (table, _) in rewriting_tables.iter().filter(|(_, roots)| roots.len() > 1) {
        findings.add(
            Severity::Warning,
            ObjectAddress::from_relation(*table),
            "It is rewritten more than once: PostgreSQL widens an inherited column only through \
             the parent, and the table's other columns only through the table.",
            "Allow time for that.",
        );
    }
}

fn find_root_columns<'a>(catalog: &'a Catalog, column: &Column) -> Vec<&'a Column> {
    let get_parents = |address| {
        catalog
            .find_column(address)
            .map_or_else(Vec::new, |column| catalog.get_parent_columns(column))
    };
    let ancestry = find_reachable([column.get_address()], |address| {
        get_parents(address)
            .into_iter()
            .map(Column::get_address)
            .collect()
    });
    let roots = ancestry
        .into_iter()
        .filter(|address| get_parents(*address).is_empty());
    roots
        .filter_map(|address| catalog.find_column(address))
        .collect()
}

fn find_problem(
    catalog: &Catalog,
    column: &Column,
    roots: &[&Column],
) -> Option<(Severity, String, String)> {
    let table = catalog.get_table(column);
    if let Some(domain) = catalog.domains.get(&column.type_oid) {
        return Some((
            Severity::Blocker,
            format!(
                "It must be widened, but it has the domain {}, which is too narrow.",
                domain.name
            ),
            format!(
                "Change it to a domain over {}, or run: {}",
                get_wide_type_name(catalog, column),
                format_widening(catalog, column)
            ),
        ));
    }
    if let [first, second, ..] = roots {
        let parent = &catalog.get_table(second).name;
        return Some((
            Severity::Blocker,
            format!(
                "It must be widened, but it is inherited from both {} and {parent}.",
                catalog.get_table(first).name
            ),
            "Remove one parent with ALTER TABLE ... NO INHERIT, and add it again afterwards."
                .to_owned(),
        ));
    }
    if table.is_typed && table.parents.is_empty() {
        return Some((
            Severity::Blocker,
            "It must be widened, but its table takes its columns from a composite type.".to_owned(),
            format!(
                "Widen the type's attribute with CASCADE, or run: ALTER TABLE {} NOT OF",
                table.name
            ),
        ));
    }
    (table.kind == RelationKind::ForeignTable).then(|| {
        (
            Severity::Error,
            "It is widened with its parent, but it is in a foreign table whose remote column is not.".to_owned(),
            "Widen the remote column, and add this one to ignore.".to_owned(),
        )
    })
}
