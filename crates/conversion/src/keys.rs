//! Finds the keys: the integer columns whose values a sequence or `snowflake_next()` generates.

use std::collections::{BTreeMap, HashMap};

use crate::catalog::{Catalog, Column, ObjectAddress, Relation, RelationKind, types};
use crate::checks::frameworks::is_migrations_table;
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::graph::find_reachable;
use crate::lexer::{Token, parse_qualified_name, tokenize};
use crate::new_keys::select_new_keys;
use crate::request::Selection;

pub struct Key<'a> {
    pub column: &'a Column,
    /// Whether the default is `snowflake_next()` already.
    pub is_converted: bool,
    /// The sequence that the default calls.
    pub called_sequence: Option<&'a Relation>,
    pub owned_sequences: Vec<OwnedSequence<'a>>,
}

pub struct OwnedSequence<'a> {
    pub sequence: &'a Relation,
    /// Whether it was created for an identity, so that `DROP SEQUENCE` refuses it.
    pub is_internal: bool,
}

pub type KeyMap<'a> = BTreeMap<ObjectAddress, Key<'a>>;

impl<'a> Key<'a> {
    pub fn get_sequences(&self) -> impl Iterator<Item = &'a Relation> {
        let owned = self.owned_sequences.iter().map(|owned| owned.sequence);
        owned.chain(self.called_sequence)
    }
}

pub fn format_generator_call(catalog: &Catalog) -> String {
    format!("{}.snowflake_next()", catalog.environment.extension_schema)
}

/// Returns the selected keys, with the keys that inherit them or share a sequence with them.
pub fn find_keys<'a>(
    catalog: &'a Catalog,
    selection: &Selection<'a>,
    findings: &mut FindingList,
) -> KeyMap<'a> {
    let mut candidates = find_candidates(catalog, selection, findings);
    add_heirs_without_default(catalog, selection, &mut candidates);
    let roots: Vec<ObjectAddress> = match (selection.single_key, selection.new_keys) {
        (Some(column), _) => {
            let is_valid = validate_single_key(catalog, column, &candidates, findings);
            Vec::from_iter(is_valid.then(|| column.get_address()))
        }
        (None, Some(columns)) => select_new_keys(catalog, columns, &candidates, findings),
        (None, None) => {
            let is_selected = |key: &&Key| {
                let table = catalog.get_table(key.column);
                table.is_table() && selection.is_in_schemas(table) && !is_migrations_table(table)
            };
            let selected = candidates.values().filter(is_selected);
            selected.map(|key| key.column.get_address()).collect()
        }
    };
    let mut sequence_users: HashMap<Oid, Vec<ObjectAddress>> = HashMap::new();
    for (address, key) in &candidates {
        for sequence in key.get_sequences() {
            sequence_users
                .entry(sequence.oid)
                .or_default()
                .push(*address);
        }
    }
    let selected = find_reachable(roots, |address| {
        let key = &candidates[&address];
        let heirs = catalog
            .get_column_hierarchy(key.column)
            .into_iter()
            .map(Column::get_address);
        let sharers = key
            .get_sequences()
            .filter_map(|sequence| sequence_users.remove(&sequence.oid));
        heirs
            .chain(sharers.flatten())
            .filter(|other| candidates.contains_key(other))
            .collect()
    });
    selected
        .iter()
        .filter_map(|address| candidates.remove_entry(address))
        .collect()
}

fn find_candidates<'a>(
    catalog: &'a Catalog,
    selection: &Selection,
    findings: &mut FindingList,
) -> KeyMap<'a> {
    let generator_call = format_generator_call(catalog);
    let mut candidates = KeyMap::new();
    for table in catalog.relations.values() {
        let is_foreign_child =
            table.kind == RelationKind::ForeignTable && !table.parents.is_empty();
        if !table.is_table() && !is_foreign_child {
            continue;
        }
        for column in table
            .columns
            .iter()
            .filter(|column| !selection.is_excluded(catalog, column))
        {
            if let Some(key) = recognize_key(catalog, column, &generator_call) {
                candidates.insert(column.get_address(), key);
            } else if let Some(default) = &column.default
                && default.contains("nextval(")
                && selection.is_in_schemas(table)
            {
                findings.add(
                    Severity::Warning,
                    column.get_address(),
                    format!(
                        "It is not converted: it is not an integer column whose default only calls \
                         nextval on a known sequence. Its default is {default}."
                    ),
                    "To convert it, give it an integer type and the default nextval('schema.name').",
                );
            }
        }
    }
    candidates
}

/// An attached partition has no default, and before PostgreSQL 17 no partition has its parent's
/// identity. They get the default that a new partition would inherit.
fn add_heirs_without_default<'a>(
    catalog: &'a Catalog,
    selection: &Selection,
    candidates: &mut KeyMap<'a>,
) {
    let heirs: Vec<_> = candidates
        .values()
        .flat_map(|key| catalog.get_column_hierarchy(key.column))
        .collect();
    for column in heirs {
        if column.default.is_none()
            && !column.is_generated
            && !selection.is_excluded(catalog, column)
        {
            let key = Key {
                column,
                is_converted: false,
                called_sequence: None,
                owned_sequences: Vec::new(),
            };
            candidates.entry(column.get_address()).or_insert(key);
        }
    }
}

fn recognize_key<'a>(
    catalog: &'a Catalog,
    column: &'a Column,
    generator_call: &str,
) -> Option<Key<'a>> {
    if !types::is_integer(catalog.get_base_type(column.type_oid)) || column.is_generated {
        return None;
    }
    let mut key = Key {
        column,
        is_converted: column.default.as_deref() == Some(generator_call),
        called_sequence: None,
        owned_sequences: find_owned_sequences(catalog, column),
    };
    match &column.default {
        _ if column.is_identity || key.is_converted => {}
        Some(default) => key.called_sequence = Some(find_called_sequence(catalog, &key, default)?),
        // A trigger or the application calls the sequence, or another generator's default was dropped.
        None if !key.owned_sequences.is_empty() => {}
        None => return None,
    }
    Some(key)
}

fn find_owned_sequences<'a>(catalog: &'a Catalog, column: &Column) -> Vec<OwnedSequence<'a>> {
    let owned = catalog
        .get_dependencies_on(column.get_address())
        .filter_map(|dependency| {
            let sequence = catalog.find_relation(dependency.dependent)?;
            let is_internal = dependency.kind == 'i';
            (sequence.kind == RelationKind::Sequence).then_some(OwnedSequence {
                sequence,
                is_internal,
            })
        });
    owned.collect()
}

/// Returns the sequence of a default that is one call of `nextval`, with any casts.
fn find_called_sequence<'a>(
    catalog: &'a Catalog,
    key: &Key<'a>,
    default: &str,
) -> Option<&'a Relation> {
    match remove_casts(tokenize(default)).as_slice() {
        [function, Token::Literal(name)] if function.is("nextval") => {
            resolve_sequence(catalog, catalog.get_table(key.column), name)
        }
        [
            function,
            lookup,
            Token::Literal(_),
            _,
            Token::Literal(column),
        ] if function.is("nextval")
            && lookup.is("pg_get_serial_sequence")
            && *column == key.column.raw_name =>
        {
            Some(key.owned_sequences.first()?.sequence)
        }
        _ => None,
    }
}

/// Returns the sequences that a default names as text, in any expression.
pub fn find_sequences_named_as_text<'a>(
    catalog: &'a Catalog,
    column: &Column,
) -> Vec<&'a Relation> {
    let Some(default) = column
        .default
        .as_ref()
        .filter(|default| default.contains(")::regclass"))
    else {
        return Vec::new();
    };
    let sequences = tokenize(default)
        .into_iter()
        .filter_map(|token| match token {
            Token::Literal(name) => resolve_sequence(catalog, catalog.get_table(column), &name),
            _ => None,
        });
    sequences.collect()
}

/// Removes the parentheses and each `::type` from an expression that PostgreSQL has printed.
fn remove_casts(tokens: Vec<Token>) -> Vec<Token> {
    let mut is_in_type_name = false;
    let remaining = tokens.into_iter().filter(|token| {
        let continues_name = token.as_word().is_some() || token.is(".");
        is_in_type_name = token.is("::") || (is_in_type_name && continues_name);
        !is_in_type_name && !token.is_any(&["(", ")"])
    });
    remaining.collect()
}

/// A name that is stored as text is resolved at each insert, through that session's `search_path`.
/// It is taken to mean the sequence in the table's schema, or else the only one with that name.
fn resolve_sequence<'a>(
    catalog: &'a Catalog,
    table: &Relation,
    name: &str,
) -> Option<&'a Relation> {
    let relation = match parse_qualified_name(name)?.as_slice() {
        [.., schema, name] => catalog.find_qualified_relation(schema, name),
        [name] => catalog
            .find_qualified_relation(&table.raw_schema, name)
            .or_else(|| {
                let mut matches = catalog.find_relations_by_name(name);
                matches.next().filter(|_| matches.next().is_none())
            }),
        [] => None,
    };
    relation.filter(|relation| relation.kind == RelationKind::Sequence)
}

fn validate_single_key(
    catalog: &Catalog,
    column: &Column,
    candidates: &KeyMap,
    findings: &mut FindingList,
) -> bool {
    let parents = catalog.get_parent_columns(column);
    let parent_key = parents
        .iter()
        .find(|parent| candidates.contains_key(&parent.get_address()));
    let table = catalog.get_table(column);
    let (reason, fix) = if let Some(parent_key) = parent_key {
        let parent = &catalog.get_table(parent_key).name;
        (
            format!("The column is inherited from {parent}."),
            format!("Convert {parent}, which converts its partitions and child tables too."),
        )
    } else if candidates.contains_key(&column.get_address()) {
        return true;
    } else if table.is_extension_member {
        (
            "Its table belongs to an extension.".to_owned(),
            "Leave it unchanged.".to_owned(),
        )
    } else {
        let default = column.default.as_deref().unwrap_or("NULL");
        (
            format!(
                "It is not a serial or identity column of an integer type. Its default is {default}."
            ),
            format!(
                "For a bigint column, run: ALTER TABLE {} ALTER COLUMN {} SET DEFAULT {}",
                table.name,
                column.name,
                format_generator_call(catalog)
            ),
        )
    };
    findings.add(Severity::Blocker, column.get_address(), reason, fix);
    false
}
