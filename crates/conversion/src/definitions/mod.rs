//! Reads the statements that drop a dependent object and create it again with all its properties.
//!
//! Each `.sql` file describes one kind of object as rows of an address and a definition. The latter
//! is a JSON object with the fields of `Definition` that apply to that kind.

use std::collections::HashMap;

use serde::Deserialize;

use crate::catalog::{Catalog, Column, ObjectAddress, format_requested_objects, types};
use crate::database::{Database, Oid};
use crate::dependents::{Dependent, Rebuild, report_obstacle};
use crate::findings::FindingList;
use crate::id_columns::IdColumns;

/// Printing a view locks its tables until the query ends, and the lock table may be small.
const DEFINITIONS_PER_QUERY: usize = 1000;

const KIND_QUERIES: [&str; 11] = [
    include_str!("columns.sql"),
    include_str!("constraints.sql"),
    include_str!("defaults.sql"),
    include_str!("indexes.sql"),
    include_str!("policies.sql"),
    include_str!("publications.sql"),
    include_str!("routines.sql"),
    include_str!("rules.sql"),
    include_str!("statistics.sql"),
    include_str!("triggers.sql"),
    include_str!("views.sql"),
];

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum CreationPhase {
    /// A primary key on a partitioned table requires the NOT NULL constraints.
    NotNull,
    #[default]
    Ordinary,
    /// CHECK constraints and foreign keys, which require complete partitioned indexes.
    Constraint,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// The table or view that the object belongs to, or that it is.
    pub relation: Option<Oid>,
    /// The role whose privileges it takes to change the object.
    pub owner: Oid,
    pub phase: CreationPhase,
    /// `None` if it is dropped with its parent.
    pub drop: Option<String>,
    /// `None` if it is created with its parent.
    pub create: Option<String>,
    /// Attaches a partition's index to its parent, which evaluates constant expressions in both.
    pub attach: Option<String>,
    /// The properties that `create` omits and `ALTER COLUMN TYPE` keeps. NULL stands for a default.
    pub properties: Vec<Option<String>>,
    /// The properties that `ALTER COLUMN TYPE` loses too.
    pub lost_properties: Vec<Option<String>>,
    pub grants: Vec<Grant>,
    /// For a generated column: its type, and the clauses after it.
    pub generation: Option<(String, String)>,
    /// Why the object cannot be created again exactly.
    pub obstacle: Option<String>,
    /// The `GRANT` statements that the caller or the owner needs for `create`.
    pub missing_grants: Vec<Option<String>>,
    pub is_owned: bool,
    pub is_owner_trusted: bool,
    pub owner_name: String,
}

#[derive(Deserialize)]
pub struct Grant {
    pub statement: String,
    /// The grantor, if that is not the owner.
    pub role: Option<Oid>,
}

pub struct DefinedObject {
    pub address: ObjectAddress,
    pub rebuild: Rebuild,
    pub definition: Definition,
}

/// Returns the definitions of `dependents` in their order, each view followed by its columns.
pub fn read_definitions(
    database: &dyn Database,
    catalog: &Catalog,
    id_columns: &IdColumns,
    dependents: &[Dependent],
    findings: &mut FindingList,
) -> Vec<DefinedObject> {
    let mut requested = Vec::new();
    for dependent in dependents {
        requested.push((dependent.object, dependent.rebuild));
        let view = catalog
            .find_relation(dependent.object)
            .filter(|relation| relation.is_view());
        let columns = view.into_iter().flat_map(|view| &view.columns);
        requested.extend(columns.map(|column| (column.get_address(), Rebuild::Explicit)));
    }
    // An array column has a storage mode and a compression method, which a new type resets.
    let arrays = id_columns
        .iter_widened()
        .filter(|column| types::is_integer_array(column.type_oid));
    requested.extend(
        arrays
            .map(Column::get_address)
            .map(|address| (address, Rebuild::Implicit)),
    );

    let batches = requested.chunks(DEFINITIONS_PER_QUERY);
    let mut definitions: HashMap<_, _> = batches
        .flat_map(|batch| query_definitions(database, batch.iter().map(|(address, _)| *address)))
        .collect();
    let mut objects = Vec::new();
    for (address, rebuild) in requested {
        match definitions.remove(&address) {
            Some(definition) => objects.push(DefinedObject {
                address,
                rebuild,
                definition,
            }),
            None if rebuild == Rebuild::Implicit => {}
            None => report_obstacle(address, "objects of its kind are not supported", findings),
        }
    }
    objects
}

fn query_definitions(
    database: &dyn Database,
    addresses: impl Iterator<Item = ObjectAddress>,
) -> HashMap<ObjectAddress, Definition> {
    #[derive(Deserialize)]
    struct DefinitionRow {
        address: ObjectAddress,
        definition: Definition,
    }
    let rows: Vec<DefinitionRow> = database.read_rows(&format!(
        "{}, object(classid, objid, objsubid, definition) AS MATERIALIZED (({}))\n{}",
        format_requested_objects(addresses),
        KIND_QUERIES.join(") UNION ALL ("),
        include_str!("common.sql")
    ));
    rows.into_iter()
        .map(|row| (row.address, row.definition))
        .collect()
}
