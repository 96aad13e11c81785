//! The arguments of a conversion, and the catalog objects that they select.

use std::collections::HashSet;

use crate::catalog::{Catalog, Column, ObjectAddress, Relation, types};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::lexer::parse_qualified_name;

pub enum ConversionRequest {
    /// `snowflake_convert`
    Key { table: Oid, column: String },
    /// `snowflake_convert_database` and `snowflake_check_conversion`
    Database(DatabaseOptions),
    /// `snowflake.convert_new_tables`, with the columns that the current statement has made keys.
    NewKeys(Vec<ObjectAddress>),
}

impl ConversionRequest {
    /// A migration creates many tables, so the plan for each reads only its part of the catalog.
    pub(crate) fn list_scope_tables(&self) -> Option<Vec<Oid>> {
        match self {
            Self::NewKeys(columns) => Some(columns.iter().map(|column| column.oid).collect()),
            Self::Key { .. } | Self::Database(_) => None,
        }
    }
}

#[derive(Default)]
pub struct DatabaseOptions {
    /// `None` selects every user schema.
    pub schemas: Option<Vec<String>>,
    pub exclude: Vec<String>,
    pub include_columns: Vec<String>,
    pub ignore: Vec<String>,
}

#[derive(Default)]
pub struct Selection<'a> {
    /// Whether to widen the columns whose names suggest a reference, or only to report them.
    pub is_whole_database: bool,
    pub single_key: Option<&'a Column>,
    pub new_keys: Option<&'a [ObjectAddress]>,
    pub schemas: HashSet<&'a str>,
    pub included_columns: Vec<&'a Column>,
    excluded_columns: HashSet<ObjectAddress>,
}

impl<'a> Selection<'a> {
    pub fn resolve(
        catalog: &'a Catalog,
        request: &'a ConversionRequest,
        findings: &mut FindingList,
    ) -> Self {
        match request {
            ConversionRequest::Key { table, column } => Self {
                single_key: resolve_single_key(catalog, *table, column, findings),
                ..Self::default()
            },
            ConversionRequest::NewKeys(columns) => Self {
                new_keys: Some(columns),
                ..Self::default()
            },
            ConversionRequest::Database(options) => Self {
                is_whole_database: true,
                single_key: None,
                new_keys: None,
                schemas: resolve_schemas(catalog, options, findings),
                included_columns: resolve_included_columns(catalog, options, findings),
                excluded_columns: resolve_excluded_columns(catalog, options, findings),
            },
        }
    }

    /// Whether the column must stay unchanged: it is in `exclude`, or belongs to an extension.
    pub fn is_excluded(&self, catalog: &Catalog, column: &Column) -> bool {
        catalog.get_table(column).is_extension_member
            || self.excluded_columns.contains(&column.get_address())
    }

    pub fn is_in_schemas(&self, table: &Relation) -> bool {
        self.schemas.contains(table.raw_schema.as_str()) && !table.is_temporary
    }
}

fn resolve_single_key<'a>(
    catalog: &'a Catalog,
    table: Oid,
    raw_name: &str,
    findings: &mut FindingList,
) -> Option<&'a Column> {
    let relation = catalog
        .relations
        .get(&table)
        .filter(|relation| relation.is_table());
    let column = relation.and_then(|relation| relation.find_column(raw_name));
    if column.is_none() {
        findings.add(
            Severity::Blocker,
            ObjectAddress::from_relation(table),
            format!("It is not a table with a column named {raw_name}."),
            "Pass the column's name as the catalog spells it, with no double quotes.",
        );
    }
    column
}

fn resolve_schemas<'a>(
    catalog: &'a Catalog,
    options: &'a DatabaseOptions,
    findings: &mut FindingList,
) -> HashSet<&'a str> {
    let existing: HashSet<&str> = catalog
        .environment
        .schemas
        .iter()
        .map(String::as_str)
        .collect();
    let Some(schemas) = &options.schemas else {
        return existing;
    };
    for schema in schemas
        .iter()
        .filter(|schema| !existing.contains(schema.as_str()))
    {
        findings.add(
            Severity::Blocker,
            schema.as_str(),
            "The schemas argument names it, but there is no such user schema.",
            "Pass the schema's name as the catalog spells it, with no double quotes.",
        );
    }
    schemas.iter().map(String::as_str).collect()
}

fn resolve_excluded_columns(
    catalog: &Catalog,
    options: &DatabaseOptions,
    findings: &mut FindingList,
) -> HashSet<ObjectAddress> {
    let mut excluded = HashSet::new();
    for entry in &options.exclude {
        let columns: Vec<&Column> = match resolve_name(catalog, entry) {
            Some((table, None)) => {
                let tables = catalog.get_hierarchy(table.oid).into_iter();
                tables.flat_map(|table| &table.columns).collect()
            }
            Some((_, Some(column))) => catalog.get_column_hierarchy(column),
            None => {
                findings.add(
                    Severity::Blocker,
                    entry.as_str(),
                    "The exclude argument names it, but there is no such table or column.",
                    "Write schema.table or schema.table.column, with double quotes as in SQL.",
                );
                continue;
            }
        };
        excluded.extend(columns.into_iter().map(Column::get_address));
    }
    excluded
}

fn resolve_included_columns<'a>(
    catalog: &'a Catalog,
    options: &DatabaseOptions,
    findings: &mut FindingList,
) -> Vec<&'a Column> {
    let mut included = Vec::new();
    for entry in &options.include_columns {
        let column = resolve_name(catalog, entry).and_then(|(table, column)| {
            let base_type = catalog.get_base_type(column?.type_oid);
            let is_integer = types::is_integer(base_type) || types::is_integer_array(base_type);
            column.filter(|_| is_integer && table.is_table())
        });
        if column.is_none() {
            findings.add(
                Severity::Blocker,
                entry.as_str(),
                "The include_columns argument names it, but no table has such an integer column.",
                "Write schema.table.column, with double quotes as in SQL.",
            );
        }
        included.extend(column);
    }
    included
}

/// Resolves `schema.table` or `schema.table.column`.
fn resolve_name<'a>(
    catalog: &'a Catalog,
    name: &str,
) -> Option<(&'a Relation, Option<&'a Column>)> {
    match parse_qualified_name(name)?.as_slice() {
        [schema, table] => Some((catalog.find_qualified_relation(schema, table)?, None)),
        [schema, table, column] => {
            let table = catalog.find_qualified_relation(schema, table)?;
            Some((table, Some(table.find_column(column)?)))
        }
        _ => None,
    }
}
