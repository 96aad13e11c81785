//! The columns that hold IDs after the conversion: the keys, and whatever refers to them.

use std::collections::{BTreeMap, HashMap};

use crate::catalog::{Catalog, Column, ObjectAddress, types};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::request::Selection;

pub struct IdColumns<'a> {
    catalog: &'a Catalog,
    selection: &'a Selection<'a>,
    /// The columns that refer to each column through a foreign key.
    referencing_columns: HashMap<ObjectAddress, Vec<&'a Column>>,
    columns: BTreeMap<ObjectAddress, &'a Column>,
}

impl<'a> IdColumns<'a> {
    pub fn new(catalog: &'a Catalog, selection: &'a Selection<'a>) -> Self {
        let mut referencing_columns: HashMap<_, Vec<_>> = HashMap::new();
        for key in catalog.foreign_keys.values() {
            for (number, referenced) in key.columns.iter().zip(&key.referenced_columns) {
                let referenced = ObjectAddress::from_column(key.referenced_relation, *referenced);
                let column = catalog.find_column(ObjectAddress::from_column(key.relation, *number));
                referencing_columns
                    .entry(referenced)
                    .or_default()
                    .extend(column);
            }
        }
        Self {
            catalog,
            selection,
            referencing_columns,
            columns: BTreeMap::new(),
        }
    }

    /// Adds `column`, the same column in its parent and child tables, and every column that refers
    /// to one of those through a chain of foreign keys.
    pub fn add(&mut self, column: &'a Column, findings: &mut FindingList) {
        let catalog = self.catalog;
        let mut pending = vec![column];
        while let Some(column) = pending.pop() {
            if self.columns.insert(column.get_address(), column).is_some() {
                continue;
            }
            let is_narrow = catalog.is_narrow(column.type_oid);
            if is_narrow && self.selection.is_excluded(catalog, column) {
                findings.add(
                    Severity::Blocker,
                    column.get_address(),
                    "It is excluded, but it is included too, or shares its type with a column of a \
                     parent or child table that is widened.",
                    "Exclude the column in the topmost table, or do not exclude it.",
                );
            }
            let children = catalog.get_table(column).children.iter();
            pending.extend(
                children.filter_map(|oid| catalog.relations[oid].find_column(&column.raw_name)),
            );
            pending.extend(catalog.get_parent_columns(column));
            for &referencing in self
                .referencing_columns
                .get(&column.get_address())
                .into_iter()
                .flatten()
            {
                if catalog.is_narrow(referencing.type_oid)
                    && self.selection.is_excluded(catalog, referencing)
                {
                    report_excluded_reference(catalog, referencing, column, findings);
                } else {
                    pending.push(referencing);
                }
            }
        }
    }

    pub fn contains(&self, address: ObjectAddress) -> bool {
        self.columns.contains_key(&address)
    }

    pub fn has_column_in(&self, table: Oid) -> bool {
        let first = ObjectAddress::from_column(table, 0);
        let last = ObjectAddress::from_column(table, i16::MAX);
        self.columns.range(first..=last).next().is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Column> {
        self.columns.values().copied()
    }

    /// Returns the type that the conversion gives a column, or `None` if it keeps its type.
    pub fn get_new_type(&self, address: ObjectAddress) -> Option<Oid> {
        types::get_wide_type(
            self.catalog
                .get_base_type(self.columns.get(&address)?.type_oid),
        )
    }

    pub fn iter_widened(&self) -> impl Iterator<Item = &'a Column> {
        self.iter()
            .filter(|column| self.catalog.is_narrow(column.type_oid))
    }
}

fn report_excluded_reference(
    catalog: &Catalog,
    column: &Column,
    key: &Column,
    findings: &mut FindingList,
) {
    findings.add(
        Severity::Error,
        column.get_address(),
        format!(
            "It is excluded or belongs to an extension, but it refers to {} and cannot hold new IDs.",
            catalog.format_column(key)
        ),
        "Exclude the key too, or do not exclude this column.",
    );
}

/// Returns the name of the type to which a narrow column is widened.
pub fn get_wide_type_name(catalog: &Catalog, column: &Column) -> &'static str {
    if types::is_integer_array(catalog.get_base_type(column.type_oid)) {
        "bigint[]"
    } else {
        "bigint"
    }
}

/// Returns the statement with which a user can widen a column.
pub fn format_widening(catalog: &Catalog, column: &Column) -> String {
    let table = &catalog.get_table(column).name;
    format!(
        "ALTER TABLE {table} ALTER COLUMN {} TYPE {}",
        column.name,
        get_wide_type_name(catalog, column)
    )
}
