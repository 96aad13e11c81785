//! Finds the columns that refer to a key with no foreign key, by their names.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Catalog, Column, ObjectAddress, Relation, RelationKind, types};
use crate::checks::frameworks::is_migrations_table;
use crate::findings::{FindingList, Severity};
use crate::id_columns::{IdColumns, format_widening};
use crate::keys::KeyMap;
use crate::naming::{
    find_reference_stem, find_unseparated_stem, list_table_names, normalize_words, split_words,
};
use crate::request::Selection;

/// The last word of the column that names a polymorphic reference's table.
const TYPE_COLUMN_SUFFIXES: [&str; 5] = ["type", "class", "table", "kind", "model"];

enum NameMatch<'a> {
    /// The name points to this column, which holds IDs.
    Key(&'a Column),
    /// This column beside it names the referenced table.
    Polymorphic(&'a Column),
    /// The name is marked as a reference, and points to no table.
    UnknownTable,
}

/// Looks up the key that a name points to.
pub struct KeyNameIndex<'a> {
    catalog: &'a Catalog,
    /// Each table's key or one-column primary key, by the table's normalized name.
    by_table_name: HashMap<String, Vec<&'a Column>>,
    /// The keys with a distinctive name, such as `customer_no`.
    by_column_name: HashMap<&'a str, Vec<&'a Column>>,
}

impl<'a> KeyNameIndex<'a> {
    pub fn new(catalog: &'a Catalog, keys: &KeyMap<'a>) -> Self {
        let primary_keys =
            catalog
                .indexes
                .values()
                .filter_map(|index| match index.keys.as_slice() {
                    [key] if index.is_primary => {
                        catalog.find_column(ObjectAddress::from_column(index.relation, key.number))
                    }
                    _ => None,
                });
        let mut index = Self {
            catalog,
            by_table_name: HashMap::new(),
            by_column_name: HashMap::new(),
        };
        for column in keys.values().map(|key| key.column).chain(primary_keys) {
            let name = normalize_words(&split_words(&catalog.get_table(column).raw_name));
            index.by_table_name.entry(name).or_default().push(column);
        }
        for key in keys
            .values()
            .filter(|key| split_words(&key.column.raw_name).len() > 1)
        {
            index
                .by_column_name
                .entry(&key.column.raw_name)
                .or_default()
                .push(key.column);
        }
        index
    }

    /// Returns the key that a column or variable of `raw_schema` is named after. A table in that
    /// schema hides the tables of the same name in other schemas.
    pub fn find_named_key(
        &self,
        name: &str,
        raw_schema: &str,
        id_columns: &IdColumns,
    ) -> Option<&'a Column> {
        let stem = find_reference_stem(name).or_else(|| find_unseparated_stem(name));
        let stem = stem.unwrap_or_default();
        let mut by_table = list_table_names(&stem).filter_map(|name| self.by_table_name.get(&name));
        let candidates = by_table.next().or_else(|| self.by_column_name.get(name))?;
        let best = candidates.iter().min_by_key(|key| {
            let is_other_schema = self.catalog.get_table(key).raw_schema != raw_schema;
            (is_other_schema, !id_columns.contains(key.get_address()))
        });
        best.copied()
    }

    fn match_column(&self, column: &'a Column, id_columns: &IdColumns) -> Option<NameMatch<'a>> {
        let table = self.catalog.get_table(column);
        let stem = find_reference_stem(&column.raw_name);
        let named_key = self
            .find_named_key(&column.raw_name, &table.raw_schema, id_columns)
            .or_else(|| self.find_parent_key(table, stem.as_deref()?))
            .or_else(|| self.find_copied_key(column));
        if let Some(key) = named_key.filter(|key| id_columns.contains(key.get_address())) {
            return Some(NameMatch::Key(key));
        }
        let stem = stem?;
        match find_type_column(table, &stem) {
            Some(type_column) => Some(NameMatch::Polymorphic(type_column)),
            None => named_key.is_none().then_some(NameMatch::UnknownTable),
        }
    }

    /// Returns the table's own key for `parent_id`.
    fn find_parent_key(&self, table: &Relation, stem: &[String]) -> Option<&'a Column> {
        let name = normalize_words(&split_words(&table.raw_name));
        let mut keys = self
            .by_table_name
            .get(&name)
            .filter(|_| stem == ["parent"])?
            .iter();
        keys.find(|key| key.relation == table.oid).copied()
    }

    /// Returns `orders.id` for `orders_archive.id` and for `old_orders.id`.
    fn find_copied_key(&self, column: &Column) -> Option<&'a Column> {
        let table = self.catalog.get_table(column);
        let words = split_words(&table.raw_name);
        let originals = [words.split_last()?.1, words.split_first()?.1];
        originals.into_iter().find_map(|original| {
            let mut keys = self
                .by_table_name
                .get(&normalize_words(original))?
                .iter()
                .copied();
            keys.find(|key| {
                let key_table = self.catalog.get_table(key);
                key.raw_name == column.raw_name
                    && key_table.raw_schema == table.raw_schema
                    && split_words(&key_table.raw_name) == original
            })
        })
    }
}

fn find_type_column<'a>(table: &'a Relation, stem: &[String]) -> Option<&'a Column> {
    table.columns.iter().find(|column| {
        split_words(&column.raw_name)
            .split_last()
            .is_some_and(|(last, words)| {
                words == stem && TYPE_COLUMN_SUFFIXES.contains(&last.as_str())
            })
    })
}

/// Adds the columns whose names suggest a reference, or reports those that it may not widen.
pub fn add_named_references<'a>(
    catalog: &'a Catalog,
    selection: &Selection,
    names: &KeyNameIndex<'a>,
    id_columns: &mut IdColumns<'a>,
    findings: &mut FindingList,
) {
    if id_columns.iter().next().is_none() {
        return;
    }
    let mut candidates = list_candidates(catalog, selection);
    // A widened primary key makes the columns that are named after its table match in turn.
    loop {
        let candidate_count = candidates.len();
        candidates.retain(|&column| {
            if id_columns.contains(column.get_address()) {
                return false;
            }
            let Some(name_match) = names.match_column(column, id_columns) else {
                return true;
            };
            if report_match(catalog, selection, column, &name_match, findings) {
                id_columns.add(column, findings);
            }
            false
        });
        if candidates.len() == candidate_count {
            return;
        }
    }
}

/// Returns the columns whose meaning neither a foreign key nor a generator states.
fn list_candidates<'a>(catalog: &'a Catalog, selection: &Selection) -> Vec<&'a Column> {
    let constrained: HashSet<ObjectAddress> = catalog
        .foreign_keys
        .values()
        .flat_map(|key| {
            key.columns
                .iter()
                .map(|number| ObjectAddress::from_column(key.relation, *number))
        })
        .collect();
    let relations = catalog.relations.values().filter(|relation| {
        !relation.is_view() && !relation.is_temporary && !is_migrations_table(relation)
    });
    let columns = relations
        .flat_map(|relation| &relation.columns)
        .filter(|column| {
            let has_sequence = column
                .default
                .as_ref()
                .is_some_and(|default| default.contains("nextval("));
            !(has_sequence || column.is_identity || column.is_generated)
                && !constrained.contains(&column.get_address())
                && !selection.is_excluded(catalog, column)
                && catalog.get_parent_columns(column).is_empty()
        });
    columns.collect()
}

/// Reports a column whose name matches, and returns whether it is taken to hold IDs.
fn report_match(
    catalog: &Catalog,
    selection: &Selection,
    column: &Column,
    name_match: &NameMatch,
    findings: &mut FindingList,
) -> bool {
    let table = catalog.get_table(column);
    let base_type = catalog.get_base_type(column.type_oid);
    let is_named_after_key = matches!(name_match, NameMatch::Key(_));
    let evidence = match name_match {
        NameMatch::Key(key) => format!(
            "its name suggests that it refers to {}",
            catalog.format_column(key)
        ),
        NameMatch::Polymorphic(type_column) => {
            format!("with {} it forms a polymorphic reference", type_column.name)
        }
        // The table that it refers to can be outside the part of the catalog that was read.
        NameMatch::UnknownTable if selection.new_keys.is_some() => return false,
        NameMatch::UnknownTable => "its name suggests that it holds an ID".to_owned(),
    };
    if selection.is_whole_database && !is_named_after_key && !selection.is_in_schemas(table) {
        return false;
    }
    if !catalog.is_too_small_for_id(column) {
        return is_named_after_key
            && matches!(base_type, types::INT8 | types::INT8_ARRAY)
            && table.is_table();
    }
    let is_narrow = types::is_narrow(base_type);
    if is_narrow && table.is_table() && selection.is_whole_database {
        findings.add(
            Severity::Warning,
            column.get_address(),
            format!("It is widened although it has no foreign key: {evidence}."),
            "If it holds no ID, you can add it to exclude.",
        );
        return true;
    }
    let (severity, fix) = match table.kind {
        _ if !is_narrow && !is_named_after_key => return false,
        RelationKind::CompositeType => (
            Severity::Warning,
            format!(
                "If it does, run: ALTER TYPE {} ALTER ATTRIBUTE {} TYPE bigint",
                table.name, column.name
            ),
        ),
        RelationKind::ForeignTable => (
            Severity::Warning,
            format!(
                "If it does, widen the remote column, and run: {}",
                format_widening(catalog, column)
            ),
        ),
        _ => (
            // A name alone does not fail a DDL statement, which has no `ignore` argument.
            if is_named_after_key && selection.new_keys.is_none() {
                Severity::Error
            } else {
                Severity::Warning
            },
            format!("If it does, run: {}", format_widening(catalog, column)),
        ),
    };
    findings.add(
        severity,
        column.get_address(),
        format!("It cannot hold new IDs, and {evidence}."),
        fix,
    );
    false
}
