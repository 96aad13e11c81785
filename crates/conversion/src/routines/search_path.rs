//! Finds the routines that the conversion calls and that fail without the user's `search_path`:
//! those in the indexes, constraints and materialized views that it builds again.

use std::collections::{HashMap, HashSet};

use super::RoutineSource;
use crate::Analysis;
use crate::catalog::{Catalog, ObjectAddress, RelationKind, Routine, class};
use crate::findings::{FindingList, Severity};
use crate::graph::find_reachable;
use crate::lexer::Token;

#[derive(Default)]
pub struct SearchPathUsage<'a> {
    /// The routines that name a user's object without its schema, each with that name.
    unqualified_names: Vec<(&'a Routine, String)>,
    /// By a function's name, the routines that call it and do not set `search_path`.
    callers: HashMap<String, Vec<&'a Routine>>,
}

impl<'a> SearchPathUsage<'a> {
    pub fn add_routine(&mut self, catalog: &Catalog, routine: &'a Routine, source: &RoutineSource) {
        if routine.has_own_search_path {
            return;
        }
        let mut unqualified_name = None;
        for statement in &source.statements {
            for (index, token) in statement.iter().enumerate() {
                let Token::Word(name) = token else {
                    continue;
                };
                let follows = |words: &[&str]| index > 0 && statement[index - 1].is_any(words);
                let is_call = statement.get(index + 1).is_some_and(|next| next.is("("))
                    && catalog.environment.user_function_names.contains(name);
                let is_relation = follows(&["from", "join", "table"])
                    && catalog.find_relations_by_name(name).next().is_some();
                if is_call {
                    self.callers.entry(name.clone()).or_default().push(routine);
                }
                if is_relation || (is_call && !follows(&["."])) {
                    unqualified_name = Some(name.clone());
                }
            }
        }
        self.unqualified_names
            .extend(unqualified_name.map(|name| (routine, name)));
    }

    pub fn report_evaluated_routines(&self, analysis: &Analysis, findings: &mut FindingList) {
        let catalog = analysis.catalog;
        let evaluated = list_evaluated_objects(analysis);
        let routines: HashMap<_, _> = catalog
            .routines
            .iter()
            .map(|routine| (routine.get_address(), routine))
            .collect();
        for (routine, name) in &self.unqualified_names {
            let users = find_reachable([routine.get_address()], |object| {
                let is_view = catalog
                    .find_relation(object)
                    .is_some_and(|view| view.kind == RelationKind::View);
                let dependencies = catalog
                    .get_dependencies_on(object)
                    .filter(|_| is_view || object.class == class::ROUTINE);
                let callers = routines
                    .get(&object)
                    .and_then(|routine| self.callers.get(&routine.raw_name));
                let callers = callers
                    .into_iter()
                    .flatten()
                    .map(|caller| caller.get_address());
                dependencies
                    .map(|row| catalog.get_owning_object(row.dependent))
                    .chain(callers)
                    .collect()
            });
            if users.iter().any(|user| evaluated.contains(user)) {
                findings.add(
                    Severity::Error,
                    routine.get_address(),
                    format!("The conversion calls it with only pg_catalog in search_path, and it names {name} without a schema."),
                    format!("Qualify the name, or run: ALTER FUNCTION {} SET search_path FROM CURRENT", routine.name),
                );
            }
        }
    }
}

fn list_evaluated_objects(analysis: &Analysis) -> HashSet<ObjectAddress> {
    let changed_relations = analysis.get_changed_relations();
    let indexes = analysis
        .catalog
        .indexes
        .values()
        .filter(|index| changed_relations.contains(&index.relation));
    let rebuilt = analysis.objects.iter().map(|object| object.address);
    let rebuilt = rebuilt.filter(|object| {
        object.is_column() || matches!(object.class, class::CONSTRAINT | class::STATISTICS)
    });
    indexes
        .map(|index| ObjectAddress::from_relation(index.oid))
        .chain(rebuilt)
        .chain(
            analysis
                .iter_refreshed_views()
                .map(|view| view.get_address()),
        )
        .collect()
}
