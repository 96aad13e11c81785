//! Finds the objects that depend on the widened columns, and the order in which to create them.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::catalog::{Catalog, Column, Index, ObjectAddress, RelationKind, class};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};
use crate::graph::{find_reachable, sort_topologically};
use crate::id_columns::IdColumns;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rebuild {
    /// `ALTER COLUMN TYPE` drops it and creates it again.
    Implicit,
    /// The plan drops it and creates it again.
    Explicit,
}

pub struct Dependent {
    pub object: ObjectAddress,
    pub rebuild: Rebuild,
}

struct DependencyWalk<'a> {
    catalog: &'a Catalog,
    indexes_by_constraint: HashMap<Oid, &'a Index>,
    stored_expressions: HashSet<ObjectAddress>,
    rebuilds: BTreeMap<ObjectAddress, Rebuild>,
}

/// Returns the dependent objects, each after those that it depends on.
pub fn find_dependents(
    catalog: &Catalog,
    id_columns: &IdColumns,
    findings: &mut FindingList,
) -> Vec<Dependent> {
    let indexes = catalog.indexes.values();
    let mut walk = DependencyWalk {
        catalog,
        indexes_by_constraint: indexes
            .filter_map(|index| Some((index.constraint?, index)))
            .collect(),
        stored_expressions: catalog
            .expressions
            .iter()
            .map(|expression| expression.object)
            .collect(),
        rebuilds: BTreeMap::new(),
    };
    let renamed_tables = find_hierarchies_with_renamed_not_null(catalog);
    let mut widened_tables = Vec::new();
    for column in id_columns.iter_widened() {
        walk.add_column_dependents(column, renamed_tables.contains(&column.relation));
        widened_tables.push(column.relation);
    }
    widened_tables.dedup();
    for table in widened_tables {
        walk.add_row_type_dependents(table, findings);
    }
    let mut indirect = HashSet::new();
    let order = sort_topologically(walk.rebuilds.keys().copied(), |object| {
        let dependents = get_direct_dependents(catalog, object);
        indirect.extend(dependents.iter().copied());
        dependents
    });
    for object in order.cyclic_nodes {
        report_obstacle(object, "it is part of a cycle of dependencies", findings);
    }
    for column in indirect.iter().filter(|object| object.is_column()) {
        report_obstacle(
            *column,
            "it is a column that uses a view or a function that changes",
            findings,
        );
    }
    let dependents = order.nodes.into_iter().map(|object| {
        let rebuild = if indirect.contains(&object) {
            Rebuild::Explicit
        } else {
            walk.rebuilds[&object]
        };
        Dependent { object, rebuild }
    });
    dependents.collect()
}

pub fn report_obstacle(object: ObjectAddress, obstacle: &str, findings: &mut FindingList) {
    findings.add(
        Severity::Blocker,
        object,
        format!("It depends on a widened column, and cannot be created again exactly: {obstacle}."),
        "Correct that, or drop it before the conversion and create it again afterwards.",
    );
}

impl DependencyWalk<'_> {
    fn add(&mut self, object: ObjectAddress, rebuild: Rebuild) {
        let entry = self.rebuilds.entry(object).or_insert(rebuild);
        *entry = rebuild.max(*entry);
    }

    fn add_column_dependents(&mut self, column: &Column, has_renamed_not_null: bool) {
        let catalog = self.catalog;
        for dependency in catalog.get_dependencies_on(column.get_address()) {
            let dependent = dependency.dependent;
            let is_sequence = catalog
                .find_relation(dependent)
                .is_some_and(|row| row.kind == RelationKind::Sequence);
            let is_own_default =
                dependent.class == class::DEFAULT && Some(dependent.oid) == column.default_oid;
            if is_sequence || is_own_default {
                continue;
            }
            let object = catalog.get_owning_object(dependent);
            let is_implicit = !has_renamed_not_null && self.is_rebuilt_exactly(object);
            self.add(
                object,
                if is_implicit {
                    Rebuild::Implicit
                } else {
                    Rebuild::Explicit
                },
            );
        }
    }

    /// `ALTER COLUMN TYPE` renames the partitions of a partitioned index and loses their options.
    /// It would also validate a foreign key once for each of its two tables.
    fn is_rebuilt_exactly(&self, object: ObjectAddress) -> bool {
        match object.class {
            class::RELATION => self
                .catalog
                .indexes
                .get(&object.oid)
                .is_some_and(|index| !index.is_partitioned),
            class::CONSTRAINT => match self.indexes_by_constraint.get(&object.oid) {
                Some(index) => !index.is_partitioned,
                None => !self.catalog.foreign_keys.contains_key(&object.oid),
            },
            class::STATISTICS => true,
            _ => false,
        }
    }

    /// Adds what uses the table's row type, also inside an array, a domain or a composite type.
    fn add_row_type_dependents(&mut self, table: Oid, findings: &mut FindingList) {
        let catalog = self.catalog;
        let table = &catalog.relations[&table];
        find_reachable([table.row_type], |type_oid| {
            let mut containing_types = Vec::new();
            for dependency in catalog.get_dependencies_on(ObjectAddress::new(class::TYPE, type_oid))
            {
                let dependent = dependency.dependent;
                match catalog.find_relation(dependent) {
                    Some(relation) if relation.is_table() && dependent.is_column() => findings.add(
                        Severity::Blocker,
                        dependent,
                        format!(
                            "It stores rows of {}, so PostgreSQL cannot change that table's types.",
                            table.name
                        ),
                        "Change its type, for example to jsonb or to a composite type of its own.",
                    ),
                    Some(relation) if !relation.is_view() => {
                        containing_types.push(relation.row_type)
                    }
                    _ if dependent.class == class::TYPE => containing_types.push(dependent.oid),
                    // A signature follows the row type, but a stored expression has the old fields.
                    _ if dependent.class == class::ROUTINE
                        && !self.stored_expressions.contains(&dependent) => {}
                    _ => self.add(catalog.get_owning_object(dependent), Rebuild::Explicit),
                }
            }
            containing_types
        });
    }
}

/// Returns the objects that must be dropped before `object` or are dropped with it.
fn get_direct_dependents(catalog: &Catalog, object: ObjectAddress) -> Vec<ObjectAddress> {
    let mut dependents = Vec::new();
    find_reachable([object], |part| {
        let mut parts = Vec::new();
        for dependency in catalog.get_dependencies_on(part) {
            let owner = catalog.get_owning_object(dependency.dependent);
            if owner != object {
                dependents.push(owner);
            } else if dependency.kind == 'i' {
                parts.push(dependency.dependent);
            }
        }
        parts
    });
    dependents
}

fn find_hierarchies_with_renamed_not_null(catalog: &Catalog) -> HashSet<Oid> {
    let tables = catalog.tables_with_renamed_not_null.iter().copied();
    let related = find_reachable(
        tables.filter(|oid| catalog.relations.contains_key(oid)),
        |oid| {
            let table = &catalog.relations[&oid];
            [table.parents.as_slice(), &table.children].concat()
        },
    );
    related.into_iter().collect()
}
