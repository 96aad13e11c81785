//! A snapshot of the system catalogs. One statement reads it, so it is consistent, and each of its
//! subqueries takes time linear in the size of the schema.

mod address;
mod rows;
pub mod types;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

pub use address::{ObjectAddress, class, format_requested_objects};
pub use rows::*;

use crate::database::{Database, Oid, aggregate_rows};
use crate::graph::find_reachable;

/// Defines `CatalogRows`, with one field for the rows of each `.sql` file, and the query for it.
macro_rules! catalog_queries {
    ($($name:ident: $row:ty,)*) => {
        #[derive(Deserialize)]
        struct CatalogRows {
            $($name: Vec<$row>,)*
        }

        fn build_catalog_query() -> String {
            let fields = [$(format!(
                "'{}', {}",
                stringify!($name),
                aggregate_rows(include_str!(concat!(stringify!($name), ".sql")))
            )),*];
            format!("{} SELECT json_build_object({})", include_str!("common.sql"), fields.join(", "))
        }
    };
}

catalog_queries! {
    environment: Environment,
    relations: Relation,
    columns: Column,
    inheritance: InheritanceRow,
    domains: Domain,
    dependencies: Dependency,
    foreign_keys: ForeignKey,
    indexes: Index,
    partition_keys: PartitionKey,
    expressions: Expression,
    code_tables: OidRow,
    renamed_not_nulls: OidRow,
    routines: Routine,
    triggers: Trigger,
    publications: Publication,
}

#[derive(Deserialize)]
struct InheritanceRow {
    child: Oid,
    parent: Oid,
}

#[derive(Deserialize)]
struct OidRow {
    oid: Oid,
}

pub struct Catalog {
    pub environment: Environment,
    pub relations: BTreeMap<Oid, Relation>,
    pub domains: HashMap<Oid, Domain>,
    pub foreign_keys: BTreeMap<Oid, ForeignKey>,
    pub indexes: BTreeMap<Oid, Index>,
    pub partition_keys: Vec<PartitionKey>,
    pub expressions: Vec<Expression>,
    pub code_tables: HashSet<Oid>,
    pub tables_with_renamed_not_null: HashSet<Oid>,
    pub routines: Vec<Routine>,
    pub triggers: Vec<Trigger>,
    pub publications: Vec<Publication>,
    /// By the referenced object, with no column number.
    dependencies: HashMap<ObjectAddress, Vec<Dependency>>,
    /// For each object with an internal dependency, the object that it is a part of.
    owning_objects: HashMap<ObjectAddress, ObjectAddress>,
    relations_by_name: HashMap<String, Vec<Oid>>,
    relations_by_row_type: HashMap<Oid, Oid>,
}

impl Catalog {
    /// Reads the objects that are connected to `tables`, or all objects if that is `None`.
    pub fn read(database: &dyn Database, tables: Option<Vec<Oid>>) -> Self {
        let scope_condition = match tables {
            Some(_) => "= ANY ((TABLE scope)::oid[])",
            None => "IS NOT NULL",
        };
        let sql = build_catalog_query()
            .replace(":is_in_scope", scope_condition)
            .replace(":tables", &format!("ARRAY{:?}", tables.unwrap_or_default()));
        let mut rows: CatalogRows = database.read_value(&sql);
        let relations = link_relations(rows.relations, rows.columns, &rows.inheritance);
        let mut relations_by_name: HashMap<_, Vec<_>> = HashMap::new();
        for relation in relations.values() {
            relations_by_name
                .entry(relation.raw_name.clone())
                .or_default()
                .push(relation.oid);
        }
        let mut dependencies: HashMap<_, Vec<_>> = HashMap::new();
        rows.dependencies
            .sort_by_key(|dependency| dependency.dependent);
        let mut owning_objects = HashMap::new();
        for dependency in rows.dependencies {
            if dependency.kind == 'i' && !dependency.dependent.is_column() {
                owning_objects.insert(dependency.dependent, dependency.referenced);
            }
            let referenced = dependency.referenced.to_whole_object();
            dependencies.entry(referenced).or_default().push(dependency);
        }
        Self {
            environment: rows.environment.pop().expect("the extension is installed"),
            domains: rows.domains.into_iter().map(|row| (row.oid, row)).collect(),
            foreign_keys: rows
                .foreign_keys
                .into_iter()
                .map(|row| (row.oid, row))
                .collect(),
            indexes: rows.indexes.into_iter().map(|row| (row.oid, row)).collect(),
            partition_keys: rows.partition_keys,
            expressions: rows.expressions,
            code_tables: rows.code_tables.iter().map(|row| row.oid).collect(),
            tables_with_renamed_not_null: rows
                .renamed_not_nulls
                .iter()
                .map(|row| row.oid)
                .collect(),
            routines: rows.routines,
            triggers: rows.triggers,
            publications: rows.publications,
            dependencies,
            owning_objects,
            relations_by_name,
            relations_by_row_type: relations
                .values()
                .map(|row| (row.row_type, row.oid))
                .collect(),
            relations,
        }
    }

    /// Returns the relation that an address names, or whose column it names.
    pub fn find_relation(&self, address: ObjectAddress) -> Option<&Relation> {
        self.relations
            .get(&address.oid)
            .filter(|_| address.class == class::RELATION)
    }

    pub fn find_relations_by_name(&self, raw_name: &str) -> impl Iterator<Item = &Relation> {
        let oids = self.relations_by_name.get(raw_name).into_iter().flatten();
        oids.map(|oid| &self.relations[oid])
    }

    pub fn find_qualified_relation(&self, raw_schema: &str, raw_name: &str) -> Option<&Relation> {
        self.find_relations_by_name(raw_name)
            .find(|relation| relation.raw_schema == raw_schema)
    }

    pub fn find_relation_by_row_type(&self, row_type: Oid) -> Option<&Relation> {
        self.relations
            .get(self.relations_by_row_type.get(&row_type)?)
    }

    pub fn find_column(&self, address: ObjectAddress) -> Option<&Column> {
        let columns = &self.find_relation(address)?.columns;
        let index = columns.binary_search_by_key(&address.number, |column| column.number);
        Some(&columns[index.ok()?])
    }

    pub fn get_table(&self, column: &Column) -> &Relation {
        &self.relations[&column.relation]
    }

    pub fn format_column(&self, column: &Column) -> String {
        format!("{}.{}", self.get_table(column).name, column.name)
    }

    pub fn get_base_type(&self, type_oid: Oid) -> Oid {
        self.domains
            .get(&type_oid)
            .map_or(type_oid, |domain| domain.base_type)
    }

    pub fn is_narrow(&self, type_oid: Oid) -> bool {
        types::is_narrow(self.get_base_type(type_oid))
    }

    pub fn is_too_small_for_id(&self, column: &Column) -> bool {
        types::is_too_small_for_id(self.get_base_type(column.type_oid), column.type_modifier)
    }

    /// Returns what depends on a column, or on an object or any of its columns.
    pub fn get_dependencies_on(&self, address: ObjectAddress) -> impl Iterator<Item = &Dependency> {
        let candidates = self
            .dependencies
            .get(&address.to_whole_object())
            .into_iter()
            .flatten();
        candidates.filter(move |row| !address.is_column() || row.referenced == address)
    }

    /// Returns the object that a DDL statement names in order to drop `address`: the view of a
    /// `_RETURN` rule, of a row type or of a view's column, or the constraint of an index.
    pub fn get_owning_object(&self, mut address: ObjectAddress) -> ObjectAddress {
        while let Some(owner) = self.owning_objects.get(&address) {
            address = *owner;
        }
        match self.find_relation(address) {
            Some(relation) if relation.is_view() => relation.get_address(),
            _ => address,
        }
    }

    pub fn get_all_dependencies(&self) -> impl Iterator<Item = &Dependency> {
        self.dependencies.values().flatten()
    }

    /// Returns a table, followed by its partitions and child tables at every level.
    pub fn get_hierarchy(&self, table: Oid) -> Vec<&Relation> {
        let oids = find_reachable([table], |oid| {
            self.relations
                .get(&oid)
                .map_or_else(Vec::new, |relation| relation.children.clone())
        });
        oids.iter()
            .filter_map(|oid| self.relations.get(oid))
            .collect()
    }

    /// Returns a table, followed by its parents at every level.
    pub fn get_ancestry(&self, table: &Relation) -> Vec<Oid> {
        find_reachable([table.oid], |oid| self.relations[&oid].parents.clone())
    }

    /// Returns the columns from which `column` is directly inherited.
    pub fn get_parent_columns(&self, column: &Column) -> Vec<&Column> {
        let parents = self.get_table(column).parents.iter();
        parents
            .filter_map(|oid| self.relations[oid].find_column(&column.raw_name))
            .collect()
    }

    /// Returns `column`, followed by every column that inherits it.
    pub fn get_column_hierarchy(&self, column: &Column) -> Vec<&Column> {
        let tables = self.get_hierarchy(column.relation).into_iter();
        tables
            .filter_map(|table| table.find_column(&column.raw_name))
            .collect()
    }
}

fn link_relations(
    relations: Vec<Relation>,
    columns: Vec<Column>,
    inheritance: &[InheritanceRow],
) -> BTreeMap<Oid, Relation> {
    let mut relations: BTreeMap<_, _> = relations.into_iter().map(|row| (row.oid, row)).collect();
    for column in columns {
        relations
            .entry(column.relation)
            .and_modify(|relation| relation.columns.push(column));
    }
    for row in inheritance {
        if let Some(parent) = relations.get_mut(&row.parent) {
            parent.children.push(row.child);
            relations
                .entry(row.child)
                .and_modify(|child| child.parents.push(row.parent));
        }
    }
    relations
}

impl Relation {
    pub fn get_address(&self) -> ObjectAddress {
        ObjectAddress::from_relation(self.oid)
    }

    pub fn is_table(&self) -> bool {
        matches!(
            self.kind,
            RelationKind::Table | RelationKind::PartitionedTable
        )
    }

    pub fn is_view(&self) -> bool {
        matches!(
            self.kind,
            RelationKind::View | RelationKind::MaterializedView
        )
    }

    pub fn find_column(&self, raw_name: &str) -> Option<&Column> {
        self.columns
            .iter()
            .find(|column| column.raw_name == raw_name)
    }
}

impl Routine {
    pub fn get_address(&self) -> ObjectAddress {
        ObjectAddress::new(class::ROUTINE, self.oid)
    }
}

impl Column {
    pub fn get_address(&self) -> ObjectAddress {
        ObjectAddress::from_column(self.relation, self.number)
    }
}
