//! The relations that a conversion locks, and whether PostgreSQL's lock table has room for them.

use std::collections::HashSet;

use crate::Analysis;
use crate::catalog::{RelationKind, class};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::graph::find_reachable;
use crate::sequences::SequenceAction;

// PostgreSQL locks each object that a transaction creates or drops, until it ends.
/// The new heap, its row type and its array type.
const LOCKS_PER_REWRITE: usize = 3;
/// The old TOAST index, and the new TOAST table and index.
const LOCKS_PER_TOAST_TABLE: usize = 3;
/// The old and the new object.
const LOCKS_PER_DEPENDENT: usize = 2;
/// The old view's rule, row type and array type, or the old foreign key's triggers.
const LOCKS_PER_COMPOSITE_DEPENDENT: usize = 4;
/// The old default, before and after `ALTER COLUMN TYPE`.
const LOCKS_PER_DEFAULT: usize = 2;

pub struct RelationLock {
    pub oid: Oid,
    /// The relation's name, or the name of the table whose TOAST table it is.
    pub name: String,
}

/// Returns every relation on which a statement takes an ACCESS EXCLUSIVE lock, in the order in
/// which a query locks them: views, tables, and then sequences.
pub fn list_locks(analysis: &Analysis) -> Vec<RelationLock> {
    let catalog = analysis.catalog;
    let mut roots: Vec<Oid> = analysis
        .id_columns
        .iter_widened()
        .map(|column| column.relation)
        .collect();
    roots.extend(
        analysis
            .iter_unconverted_keys()
            .map(|key| key.column.relation),
    );
    for object in &analysis.objects {
        roots.extend(object.definition.relation);
        roots.extend(
            analysis
                .find_foreign_key(object)
                .map(|key| key.referenced_relation),
        );
    }
    let sequences = analysis
        .sequences
        .values()
        .filter(|obsolete| obsolete.action != SequenceAction::Keep);
    roots.extend(sequences.map(|obsolete| obsolete.sequence.oid));
    roots.retain(|oid| catalog.relations.contains_key(oid));
    let oids = find_reachable(roots, |oid| catalog.relations[&oid].children.clone());
    let mut relations: Vec<_> = oids.iter().map(|oid| &catalog.relations[oid]).collect();
    relations
        .sort_by_key(|relation| (!relation.is_view(), relation.kind == RelationKind::Sequence));
    let changed_relations = analysis.get_changed_relations();
    let locks = relations.into_iter().flat_map(|relation| {
        let toast_table = relation
            .toast_table
            .filter(|_| changed_relations.contains(&relation.oid));
        std::iter::once(relation.oid)
            .chain(toast_table)
            .map(|oid| RelationLock {
                oid,
                name: relation.name.clone(),
            })
    });
    locks.collect()
}

pub fn check_lock_capacity(
    analysis: &Analysis,
    locks: &[RelationLock],
    findings: &mut FindingList,
) {
    let environment = &analysis.catalog.environment;
    let lock_count = locks.len() + estimate_object_lock_count(analysis);
    let capacity = environment.max_locks_per_transaction * environment.process_count;
    if lock_count > capacity {
        // The margin is for other sessions.
        let setting = (lock_count + lock_count / 4).div_ceil(environment.process_count);
        findings.add(
            Severity::Error,
            "max_locks_per_transaction",
            format!("The conversion takes up to {lock_count} locks, and the lock table is sized for {capacity}."),
            format!(
                "Set max_locks_per_transaction = {setting} on the standbys and then here, and restart. \
                 Or convert fewer tables at a time, with schemas or exclude."
            ),
        );
    }
}

fn estimate_object_lock_count(analysis: &Analysis) -> usize {
    let catalog = analysis.catalog;
    let changed_relations: HashSet<Oid> = analysis.get_changed_relations();
    let mut lock_count = 0;
    for relation in changed_relations.iter().map(|oid| &catalog.relations[oid]) {
        lock_count += LOCKS_PER_REWRITE + relation.toast_table.map_or(0, |_| LOCKS_PER_TOAST_TABLE);
    }
    let constraints: HashSet<Oid> = catalog
        .indexes
        .values()
        .filter_map(|index| index.constraint)
        .collect();
    for object in analysis
        .objects
        .iter()
        .filter(|object| !object.address.is_column())
    {
        let is_view = catalog
            .find_relation(object.address)
            .is_some_and(|relation| relation.is_view());
        let has_index =
            object.address.class == class::CONSTRAINT && constraints.contains(&object.address.oid);
        let is_composite = is_view || analysis.find_foreign_key(object).is_some();
        lock_count += if is_composite {
            LOCKS_PER_COMPOSITE_DEPENDENT
        } else {
            0
        };
        lock_count += if has_index || object.address.class != class::CONSTRAINT {
            LOCKS_PER_DEPENDENT
        } else {
            1
        };
    }
    // A rewrite or a query locks every index of its table.
    let key_tables: HashSet<Oid> = analysis
        .iter_unconverted_keys()
        .map(|key| key.column.relation)
        .collect();
    lock_count += catalog
        .indexes
        .values()
        .filter(|index| {
            changed_relations.contains(&index.relation) || key_tables.contains(&index.relation)
        })
        .count();
    for column in analysis
        .id_columns
        .iter()
        .filter(|column| column.default_oid.is_some())
    {
        let is_widened = catalog.is_narrow(column.type_oid);
        lock_count += if is_widened { LOCKS_PER_DEFAULT } else { 1 };
    }
    lock_count
}
