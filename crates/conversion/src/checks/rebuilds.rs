//! Checks that each dependent object comes back as it was.

use std::collections::HashMap;

use crate::Analysis;
use crate::catalog::{Catalog, Column, ObjectAddress, Relation, RelationKind};
use crate::dependents::report_obstacle;
use crate::findings::{FindingList, Severity};
use crate::graph::find_reachable;

type Generations<'a> = HashMap<ObjectAddress, &'a (String, String)>;

pub fn check_rebuilds(analysis: &Analysis, findings: &mut FindingList) {
    let catalog = analysis.catalog;
    for object in analysis
        .objects
        .iter()
        .filter(|object| !object.address.is_column())
    {
        if let Some(obstacle) = &object.definition.obstacle {
            report_obstacle(object.address, obstacle, findings);
        }
    }
    let generations: Generations = analysis
        .iter_recreated_columns()
        .map(|(column, generation)| (column.get_address(), generation))
        .collect();
    for (column, _) in analysis.iter_recreated_columns() {
        check_generated_column(catalog, column, &generations, findings);
    }
    for view in analysis.iter_refreshed_views() {
        findings.add(
            Severity::Warning,
            view.get_address(),
            "It is created again and refreshed, so it will show the current rows of its tables.",
            "Allow time for that. If you need its present rows, copy them first.",
        );
    }
    let is_unpopulated =
        |view: &&Relation| view.kind == RelationKind::MaterializedView && !view.is_populated;
    let readers: HashMap<_, _> = analysis
        .iter_refreshed_views()
        .map(|view| (view.get_address(), view))
        .collect();
    for source in catalog.relations.values().filter(is_unpopulated) {
        for reader in find_readers(catalog, source)
            .iter()
            .filter_map(|reader| readers.get(reader))
        {
            let obstacle = format!("it is populated, but reads {}, which is not", source.name);
            report_obstacle(reader.get_address(), &obstacle, findings);
        }
    }
}

/// Returns the objects that use `source`, directly or through plain views.
fn find_readers(catalog: &Catalog, source: &Relation) -> Vec<ObjectAddress> {
    find_reachable([source.get_address()], |object| {
        let is_transparent = catalog
            .find_relation(object)
            .is_some_and(|view| view.oid == source.oid || view.kind == RelationKind::View);
        let dependencies = catalog
            .get_dependencies_on(object)
            .filter(|_| is_transparent);
        dependencies
            .map(|dependency| catalog.get_owning_object(dependency.dependent))
            .collect()
    })
}

/// PostgreSQL cannot change a column that a generated column uses, nor make an existing column
/// generated. So the generated column is dropped and added again, at the end of the table.
fn check_generated_column(
    catalog: &Catalog,
    column: &Column,
    generations: &Generations,
    findings: &mut FindingList,
) {
    let table = catalog.get_table(column);
    let generation = generations.get(&column.get_address());
    let is_uniform_with = |other: &Relation| {
        let other_generation = other
            .find_column(&column.raw_name)
            .and_then(|other| generations.get(&other.get_address()));
        other_generation == generation
            && (table.partition_bound.is_some() || other.partition_bound.is_some())
    };
    if !table
        .parents
        .iter()
        .chain(&table.children)
        .all(|oid| is_uniform_with(&catalog.relations[oid]))
    {
        let obstacle =
            "it is a generated column in an inheritance hierarchy, or differs between partitions";
        return report_obstacle(column.get_address(), obstacle, findings);
    }
    let mut later_columns = table
        .columns
        .iter()
        .filter(|other| other.number > column.number);
    if later_columns.any(|other| !generations.contains_key(&other.get_address())) {
        findings.add(
            Severity::Error,
            column.get_address(),
            "This generated column must be added again, which moves it to the end of its table. \
             That changes SELECT *, and INSERT and COPY with no column list.",
            "Check that nothing relies on the order of the columns, and add it to ignore.",
        );
    }
}
