//! Reports the publications whose subscribers would receive values that they cannot store.

use std::collections::{BTreeSet, HashSet};

use crate::Analysis;
use crate::findings::{FindingList, Severity, format_list};

pub fn check_publications(analysis: &Analysis, findings: &mut FindingList) {
    let catalog = analysis.catalog;
    let widened_tables: BTreeSet<_> = analysis
        .id_columns
        .iter_widened()
        .map(|column| column.relation)
        .collect();
    for publication in &catalog.publications {
        let members: HashSet<_> = publication.relations.iter().collect();
        let is_member = |oid| {
            members.contains(&oid)
                || publication
                    .raw_schemas
                    .contains(&catalog.relations[&oid].raw_schema)
        };
        let tables = widened_tables.iter().map(|oid| &catalog.relations[oid]);
        let published = tables.filter(|table| {
            publication.has_all_tables || catalog.get_ancestry(table).into_iter().any(is_member)
        });
        let names = format_list(published.map(|table| table.name.as_str()));
        if !names.is_empty() {
            findings.add(
                Severity::Warning,
                format!("publication {}", publication.name).as_str(),
                format!("It publishes widened tables: {names}. A subscriber with the old types stops at the first new ID."),
                "Convert each subscriber first.",
            );
        }
    }
}
