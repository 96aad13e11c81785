//! What a conversion changes. The checks and the statements are both derived from it.

use std::collections::HashSet;

use crate::catalog::{Catalog, Column, ForeignKey, ObjectAddress, Relation, RelationKind, class};
use crate::checks::{generate_next_id, read_least_current_id};
use crate::database::{Database, Oid};
use crate::definitions::{DefinedObject, read_definitions};
use crate::dependents::{Rebuild, find_dependents};
use crate::expressions::ExpressionAnalyzer;
use crate::findings::FindingList;
use crate::id_columns::IdColumns;
use crate::keys::{Key, KeyMap, find_keys};
use crate::references::{KeyNameIndex, add_named_references};
use crate::request::Selection;
use crate::sequences::{SequenceMap, plan_sequences};

pub struct Analysis<'a> {
    pub catalog: &'a Catalog,
    /// No later ID of this server is less than this.
    pub next_id: i64,
    pub keys: KeyMap<'a>,
    pub key_names: KeyNameIndex<'a>,
    pub sequences: SequenceMap<'a>,
    pub id_columns: IdColumns<'a>,
    pub expressions: ExpressionAnalyzer<'a>,
    /// The objects that are dropped and created again, each after those that it depends on.
    pub objects: Vec<DefinedObject>,
}

impl<'a> Analysis<'a> {
    pub fn run(
        database: &'a dyn Database,
        catalog: &'a Catalog,
        selection: &'a Selection<'a>,
        findings: &mut FindingList,
    ) -> Self {
        let next_id = match selection.new_keys {
            // A migration does not depend on the store.
            Some(_) => read_least_current_id(database, catalog),
            None => generate_next_id(database, catalog, findings),
        };
        let keys = find_keys(catalog, selection, findings);
        let sequences = plan_sequences(catalog, &keys, findings);

        let mut id_columns = IdColumns::new(catalog, selection);
        for column in keys
            .values()
            .map(|key| key.column)
            .chain(selection.included_columns.iter().copied())
        {
            id_columns.add(column, findings);
        }
        let key_names = KeyNameIndex::new(catalog, &keys);
        add_named_references(catalog, selection, &key_names, &mut id_columns, findings);
        let mut expressions = ExpressionAnalyzer::new(catalog, database, next_id);
        expressions.add_generated_columns(&mut id_columns, findings);
        expressions.check_expressions(&keys, &id_columns, findings);

        let dependents = find_dependents(catalog, &id_columns, findings);
        let objects = read_definitions(database, catalog, &id_columns, &dependents, findings);
        Self {
            catalog,
            next_id,
            keys,
            key_names,
            sequences,
            id_columns,
            expressions,
            objects,
        }
    }

    pub fn iter_unconverted_keys(&self) -> impl Iterator<Item = &Key<'a>> {
        self.keys.values().filter(|key| !key.is_converted)
    }

    /// Whether a column of a table or of a view holds IDs.
    pub fn is_id_column(&self, address: ObjectAddress) -> bool {
        self.id_columns.contains(address) || self.expressions.is_id_view_column(address)
    }

    /// Returns the tables that are rewritten and the views that are created again.
    pub fn get_changed_relations(&self) -> HashSet<Oid> {
        let tables = self.id_columns.iter_widened().map(|column| column.relation);
        tables
            .chain(self.iter_recreated_views().map(|view| view.oid))
            .collect()
    }

    pub fn iter_refreshed_views(&self) -> impl Iterator<Item = &'a Relation> {
        self.iter_recreated_views()
            .filter(|view| view.kind == RelationKind::MaterializedView && view.is_populated)
    }

    fn iter_recreated_views(&self) -> impl Iterator<Item = &'a Relation> {
        let whole_objects = self
            .objects
            .iter()
            .filter(|object| !object.address.is_column());
        whole_objects
            .filter_map(|object| self.catalog.find_relation(object.address))
            .filter(|relation| relation.is_view())
    }

    /// Returns the generated columns that are added again, each with its type and its clauses.
    pub fn iter_recreated_columns(&self) -> impl Iterator<Item = (&'a Column, &(String, String))> {
        let explicit = self
            .objects
            .iter()
            .filter(|object| object.rebuild == Rebuild::Explicit);
        explicit.filter_map(|object| {
            Some((
                self.catalog.find_column(object.address)?,
                object.definition.generation.as_ref()?,
            ))
        })
    }

    /// Returns the table or view that an object belongs to.
    pub fn find_relation(&self, object: &DefinedObject) -> Option<&'a Relation> {
        self.catalog.relations.get(&object.definition.relation?)
    }

    pub fn find_foreign_key(&self, object: &DefinedObject) -> Option<&'a ForeignKey> {
        self.catalog
            .foreign_keys
            .get(&object.address.oid)
            .filter(|_| object.address.class == class::CONSTRAINT)
    }
}
