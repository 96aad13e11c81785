//! Turns the analysis into statements, in an order that PostgreSQL accepts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::Analysis;
use crate::catalog::{Column, Relation, RelationKind, Routine, class};
use crate::database::Oid;
use crate::definitions::{CreationPhase, DefinedObject};
use crate::dependents::Rebuild;
use crate::findings::FindingList;
use crate::id_columns::get_wide_type_name;
use crate::keys::format_generator_call;
use crate::roles::select_role;
use crate::routines::format_recompilation;
use crate::sequences::{SequenceAction, format_repair};

pub struct Statement {
    pub sql: String,
    pub rewrites_table: bool,
    /// The role that runs it, if that is not the caller.
    pub role: Option<Oid>,
    /// The message that reports its start.
    pub progress: Option<String>,
}

struct StatementBuilder<'a> {
    analysis: &'a Analysis<'a>,
    findings: &'a mut FindingList,
    statements: Vec<Statement>,
}

pub fn build_statements(
    analysis: &Analysis,
    stale_routines: &[&Routine],
    findings: &mut FindingList,
) -> Vec<Statement> {
    let mut builder = StatementBuilder {
        analysis,
        findings,
        statements: Vec::new(),
    };
    let objects = sort_for_creation(analysis);
    for object in objects
        .iter()
        .rev()
        .filter(|object| object.rebuild == Rebuild::Explicit)
    {
        builder.add_all(&object.definition.drop);
    }
    builder.drop_identities();
    builder.widen_tables();
    builder.set_defaults();
    builder.drop_sequences();
    builder.create_objects(&objects);
    for routine in stale_routines {
        builder.add(format_recompilation(routine));
    }
    builder.analyze_tables();
    builder.refresh_views();
    builder.statements
}

/// Sorts by phase. Within a phase of constraints, a child table precedes its parent.
fn sort_for_creation<'a>(analysis: &'a Analysis) -> Vec<&'a DefinedObject> {
    let mut objects: Vec<_> = analysis.objects.iter().collect();
    objects.sort_by_cached_key(|object| {
        let phase = object.definition.phase;
        let table = analysis
            .find_relation(object)
            .filter(|_| phase != CreationPhase::Ordinary);
        (
            phase,
            Reverse(table.map_or(0, |table| analysis.catalog.get_ancestry(table).len())),
        )
    });
    objects
}

impl StatementBuilder<'_> {
    fn add(&mut self, sql: String) -> &mut Statement {
        self.statements.push_mut(Statement {
            sql,
            rewrites_table: false,
            role: None,
            progress: None,
        })
    }

    fn add_all<'s>(&mut self, statements: impl IntoIterator<Item = &'s String>) {
        for sql in statements {
            self.add(sql.clone());
        }
    }

    fn drop_identities(&mut self) {
        // From PostgreSQL 17, a partition's identity has no sequence and is dropped with its parent's.
        for key in self.analysis.keys.values() {
            if key.column.is_identity && key.owned_sequences.iter().any(|owned| owned.is_internal) {
                let table = &self.analysis.catalog.get_table(key.column).name;
                self.add(format!(
                    "ALTER TABLE {table} ALTER COLUMN {} DROP IDENTITY",
                    key.column.name
                ));
            }
        }
    }

    /// Adds one `ALTER TABLE` for each topmost table, so that it is rewritten once.
    fn widen_tables(&mut self) {
        let analysis = self.analysis;
        let catalog = analysis.catalog;
        let is_topmost = |column: &Column| catalog.get_parent_columns(column).is_empty();
        let mut generated: Vec<_> = analysis
            .iter_recreated_columns()
            .filter(|(column, _)| is_topmost(column))
            .collect();
        generated.sort_by_key(|(column, _)| column.get_address());
        let generated_addresses: HashSet<_> = generated
            .iter()
            .map(|(column, _)| column.get_address())
            .collect();
        let mut clauses: BTreeMap<Oid, Vec<String>> = BTreeMap::new();
        let mut add_clause =
            |column: &Column, clause| clauses.entry(column.relation).or_default().push(clause);
        for (column, _) in &generated {
            add_clause(column, format!("DROP COLUMN {}", column.name));
        }
        for column in analysis.id_columns.iter_widened() {
            if is_topmost(column) && !generated_addresses.contains(&column.get_address()) {
                add_clause(
                    column,
                    format!(
                        "ALTER COLUMN {} TYPE {}",
                        column.name,
                        get_wide_type_name(catalog, column)
                    ),
                );
            }
        }
        for (column, (old_type, generation)) in &generated {
            let is_widened = analysis
                .id_columns
                .get_new_type(column.get_address())
                .is_some();
            let type_name = if is_widened {
                get_wide_type_name(catalog, column)
            } else {
                old_type
            };
            add_clause(
                column,
                format!("ADD COLUMN {} {type_name}{generation}", column.name),
            );
        }
        let table_count = clauses.len();
        for ((oid, clauses), number) in clauses.into_iter().zip(1..) {
            let table = &catalog.relations[&oid].name;
            let role = select_role(catalog, &catalog.get_hierarchy(oid), self.findings);
            self.statements.push(Statement {
                sql: format!("ALTER TABLE {table} {}", clauses.join(", ")),
                rewrites_table: true,
                role,
                progress: Some(format!(
                    "rewriting table {table} ({number} of {table_count})"
                )),
            });
        }
    }

    fn set_defaults(&mut self) {
        let catalog = self.analysis.catalog;
        let call = format_generator_call(catalog);
        let key_count = self.analysis.iter_unconverted_keys().count();
        for (key, number) in self.analysis.iter_unconverted_keys().zip(1..) {
            let table = catalog.get_table(key.column);
            let only = if table.children.is_empty() {
                ""
            } else {
                "ONLY "
            };
            let statement = self.add(format!(
                "ALTER TABLE {only}{} ALTER COLUMN {} SET DEFAULT {call}",
                table.name, key.column.name
            ));
            statement.progress = Some(format!(
                "converting key {} ({number} of {key_count})",
                catalog.format_column(key.column)
            ));
        }
    }

    fn drop_sequences(&mut self) {
        for obsolete in self.analysis.sequences.values() {
            let name = &obsolete.sequence.name;
            let drop = format!("DROP SEQUENCE {name}");
            let statements = match obsolete.action {
                SequenceAction::Drop => vec![drop],
                SequenceAction::RepairAndDrop => vec![format_repair(obsolete.sequence), drop],
                SequenceAction::Disown => vec![format!("ALTER SEQUENCE {name} OWNED BY NONE")],
                SequenceAction::DropWithIdentity | SequenceAction::Keep => Vec::new(),
            };
            self.add_all(&statements);
        }
    }

    fn create_objects(&mut self, objects: &[&DefinedObject]) {
        // A constraint of a child table may exist only once the parent's does.
        let groups = objects.chunk_by(|left, right| {
            left.definition.phase == right.definition.phase
                && left.definition.phase != CreationPhase::Ordinary
        });
        for group in groups {
            let explicit = group
                .iter()
                .filter(|object| object.rebuild == Rebuild::Explicit);
            for object in explicit.clone() {
                self.create_object(object);
            }
            for definition in explicit.map(|object| &object.definition) {
                self.add_all(definition.properties.iter().flatten());
                for grant in &definition.grants {
                    self.add(grant.statement.clone()).role = grant.role;
                }
            }
            for object in group {
                self.add_all(object.definition.lost_properties.iter().flatten());
            }
        }
    }

    fn create_object(&mut self, object: &DefinedObject) {
        let Some(sql) = &object.definition.create else {
            return;
        };
        let catalog = self.analysis.catalog;
        // PostgreSQL itself builds an index as the table's owner.
        let scanned = object
            .definition
            .relation
            .filter(|_| object.definition.phase == CreationPhase::Constraint);
        let referenced = self
            .analysis
            .find_foreign_key(object)
            .map(|key| key.referenced_relation);
        let tables: Vec<_> = scanned
            .into_iter()
            .chain(referenced)
            .flat_map(|oid| catalog.get_hierarchy(oid))
            .collect();
        let role = select_role(catalog, &tables, self.findings);
        self.add(sql.clone()).role = role;
        if let (Some(attach), Some(table)) = (
            &object.definition.attach,
            self.analysis.find_relation(object),
        ) {
            let ancestry = catalog.get_ancestry(table);
            let tables: Vec<_> = ancestry.iter().map(|oid| &catalog.relations[oid]).collect();
            let role = select_role(catalog, &tables, self.findings);
            self.add(attach.clone()).role = role;
        }
    }

    fn analyze_tables(&mut self) {
        let analysis = self.analysis;
        let catalog = analysis.catalog;
        let mut oids: BTreeSet<Oid> = analysis
            .id_columns
            .iter_widened()
            .map(|column| column.relation)
            .collect();
        let with_statistics = analysis
            .objects
            .iter()
            .filter(|object| matches!(object.address.class, class::RELATION | class::STATISTICS));
        oids.extend(with_statistics.filter_map(|object| object.definition.relation));
        // Analyzing a partitioned table analyzes its partitions.
        let is_covered = |table: &Relation| {
            table.parents.iter().any(|oid| {
                oids.contains(oid) && catalog.relations[oid].kind == RelationKind::PartitionedTable
            })
        };
        for table in oids.iter().filter_map(|oid| catalog.relations.get(oid)) {
            if table.is_table() && !is_covered(table) {
                self.add(format!("ANALYZE {}", table.name));
            }
        }
    }

    /// PostgreSQL runs the query as the view's owner.
    fn refresh_views(&mut self) {
        for view in self.analysis.iter_refreshed_views() {
            let statement = self.add(format!("REFRESH MATERIALIZED VIEW {}", view.name));
            statement.rewrites_table = true;
            statement.progress = Some(format!("refreshing materialized view {}", view.name));
            self.add(format!("ANALYZE {}", view.name));
        }
    }
}
