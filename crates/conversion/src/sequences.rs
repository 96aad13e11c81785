//! Decides what happens to the keys' sequences. They are dropped, so that a remaining call of
//! `nextval` or `currval` fails instead of returning a stale value.

use std::collections::{BTreeMap, HashSet};

use crate::catalog::{Catalog, ObjectAddress, Relation, RelationKind, class};
use crate::checks::privileges::check_ownership;
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::keys::{Key, KeyMap, find_sequences_named_as_text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SequenceAction {
    Drop,
    /// `DROP IDENTITY` drops it.
    DropWithIdentity,
    /// pgEdge's conversion clears `attidentity` and leaves the sequence's internal dependency, which
    /// no DDL statement removes.
    RepairAndDrop,
    /// Another object needs it, and the user has ignored that error.
    Disown,
    Keep,
}

pub struct ObsoleteSequence<'a> {
    pub sequence: &'a Relation,
    pub action: SequenceAction,
}

pub type SequenceMap<'a> = BTreeMap<Oid, ObsoleteSequence<'a>>;

pub fn plan_sequences<'a>(
    catalog: &'a Catalog,
    keys: &KeyMap<'a>,
    findings: &mut FindingList,
) -> SequenceMap<'a> {
    let mut sequences = SequenceMap::new();
    let mut owned_by_keys = HashSet::new();
    for key in keys.values() {
        for owned in &key.owned_sequences {
            let action = match (owned.is_internal, key.column.is_identity) {
                (false, _) => SequenceAction::Drop,
                (true, true) => SequenceAction::DropWithIdentity,
                (true, false) => SequenceAction::RepairAndDrop,
            };
            let sequence = owned.sequence;
            owned_by_keys.insert(sequence.oid);
            sequences.insert(sequence.oid, ObsoleteSequence { sequence, action });
        }
        if let Some(sequence) = key.called_sequence {
            let action = SequenceAction::Drop;
            sequences
                .entry(sequence.oid)
                .or_insert(ObsoleteSequence { sequence, action });
        }
    }
    let mut other_users = find_other_users(catalog, keys, &sequences);
    for obsolete in sequences.values_mut() {
        let users = other_users
            .remove(&obsolete.sequence.oid)
            .unwrap_or_default();
        report_other_users(obsolete, &users, findings);
        if obsolete.action == SequenceAction::Drop && !users.is_empty() {
            let is_owned = owned_by_keys.contains(&obsolete.sequence.oid);
            obsolete.action = if is_owned {
                SequenceAction::Disown
            } else {
                SequenceAction::Keep
            };
        }
        check_privileges(catalog, obsolete, findings);
    }
    for sequence in keys
        .values()
        .filter_map(|key| find_leftover_sequence(catalog, key))
    {
        findings.add(
            Severity::Warning,
            sequence.get_address(),
            "It is named after a converted key, and nextval and currval still accept it.",
            format!(
                "If it belonged to that key, run: DROP SEQUENCE {}",
                sequence.name
            ),
        );
        sequences.entry(sequence.oid).or_insert(ObsoleteSequence {
            sequence,
            action: SequenceAction::Keep,
        });
    }
    sequences
}

/// Returns, for each sequence, the objects other than the keys that use it or own it.
fn find_other_users(
    catalog: &Catalog,
    keys: &KeyMap,
    sequences: &SequenceMap,
) -> BTreeMap<Oid, Vec<ObjectAddress>> {
    let is_obsolete = |address: ObjectAddress| {
        address.class == class::RELATION && sequences.contains_key(&address.oid)
    };
    let key_defaults: HashSet<Oid> = keys
        .values()
        .filter_map(|key| key.column.default_oid)
        .collect();
    let mut users: BTreeMap<Oid, Vec<ObjectAddress>> = BTreeMap::new();
    for dependency in catalog.get_all_dependencies() {
        let dependent = dependency.dependent;
        let referenced = dependency.referenced;
        let is_key_default =
            dependent.class == class::DEFAULT && key_defaults.contains(&dependent.oid);
        if is_obsolete(referenced) && !is_key_default {
            users
                .entry(referenced.oid)
                .or_default()
                .push(catalog.get_owning_object(dependent));
        } else if is_obsolete(dependent)
            && referenced.is_column()
            && !keys.contains_key(&referenced)
        {
            users.entry(dependent.oid).or_default().push(referenced);
        }
    }
    // A default that names the sequence as text has no dependency on it.
    let columns = catalog
        .relations
        .values()
        .flat_map(|relation| &relation.columns);
    for column in columns.filter(|column| !keys.contains_key(&column.get_address())) {
        for sequence in find_sequences_named_as_text(catalog, column) {
            users
                .entry(sequence.oid)
                .or_default()
                .push(column.get_address());
        }
    }
    users
}

fn report_other_users(
    obsolete: &ObsoleteSequence,
    users: &[ObjectAddress],
    findings: &mut FindingList,
) {
    let (severity, alternative) = match obsolete.action {
        SequenceAction::Drop => (
            Severity::Error,
            " If you ignore this error, the sequence is kept.",
        ),
        _ => (Severity::Blocker, ""),
    };
    for user in users {
        findings.add(
            severity,
            *user,
            format!(
                "It uses the sequence {}, which the conversion drops.",
                obsolete.sequence.name
            ),
            format!("Make it use another sequence or snowflake_next().{alternative}"),
        );
    }
}

fn check_privileges(catalog: &Catalog, obsolete: &ObsoleteSequence, findings: &mut FindingList) {
    let sequence = obsolete.sequence;
    let (reason, fix) = match obsolete.action {
        SequenceAction::Keep => return,
        SequenceAction::RepairAndDrop if !catalog.environment.is_superuser => (
            "It is still registered as the identity sequence of a column that has no identity."
                .to_owned(),
            format!(
                "Convert as a superuser, or have one run: {}",
                format_repair(sequence)
            ),
        ),
        _ if sequence.is_extension_member => (
            "The sequence belongs to an extension.".to_owned(),
            "Exclude the columns that use it.".to_owned(),
        ),
        _ => return check_ownership(sequence, findings),
    };
    findings.add(Severity::Blocker, sequence.get_address(), reason, fix);
}

/// Returns the statement that turns a former identity's sequence into an ordinary owned sequence.
pub fn format_repair(sequence: &Relation) -> String {
    let literal = sequence.name.replace('\'', "''");
    format!(
        "UPDATE pg_catalog.pg_depend SET deptype = 'a' WHERE deptype = 'i' \
         AND classid = 'pg_catalog.pg_class'::regclass AND objid = '{literal}'::regclass"
    )
}

/// Returns the unused sequence that an earlier conversion, by hand or by release 0.1.0, has left.
fn find_leftover_sequence<'a>(catalog: &'a Catalog, key: &Key) -> Option<&'a Relation> {
    if !key.is_converted || !key.owned_sequences.is_empty() {
        return None;
    }
    let table = catalog.get_table(key.column);
    let name = format!("{}_{}_seq", table.raw_name, key.column.raw_name);
    let sequence = catalog.find_qualified_relation(&table.raw_schema, &name)?;
    let is_unused = catalog
        .get_dependencies_on(sequence.get_address())
        .next()
        .is_none();
    (sequence.kind == RelationKind::Sequence && is_unused).then_some(sequence)
}
