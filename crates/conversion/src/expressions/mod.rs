//! Analyzes the stored expressions and queries: views, rules, policies, trigger conditions,
//! constraints, indexes, generated columns, row filters and SQL-standard routine bodies.
//!
//! A read-only check cannot try the conversion. So this module predicts, from the parse trees,
//! which of them PostgreSQL would refuse to create again, and which would mishandle a new ID.

mod calls;
mod conditions;
mod flow;
mod queries;
mod resolver;
mod tree;

use std::collections::{HashMap, HashSet};

use flow::{FlowAnalysis, FlowScope, FlowValue};
use resolver::Resolver;
use tree::{MAX_TREE_DEPTH, Tree};

use crate::catalog::{Catalog, Expression, ExpressionKind, ObjectAddress};
use crate::database::{Database, Oid};
use crate::findings::{FindingList, Severity};
use crate::graph::sort_topologically;
use crate::id_columns::IdColumns;
use crate::keys::KeyMap;

pub struct ExpressionAnalyzer<'a> {
    catalog: &'a Catalog,
    resolver: Resolver<'a>,
    next_id: i64,
    view_columns: flow::ViewColumns,
    /// For each index, the new type of each of its key expressions.
    pub index_expression_types: HashMap<Oid, Vec<Option<Oid>>>,
}

impl<'a> ExpressionAnalyzer<'a> {
    pub fn new(catalog: &'a Catalog, database: &'a dyn Database, next_id: i64) -> Self {
        Self {
            catalog,
            resolver: Resolver::new(database),
            next_id,
            view_columns: HashMap::new(),
            index_expression_types: HashMap::new(),
        }
    }

    /// Adds the generated integer columns whose value is an ID.
    pub fn add_generated_columns(
        &mut self,
        id_columns: &mut IdColumns<'a>,
        findings: &mut FindingList,
    ) {
        let catalog = self.catalog;
        for expression in catalog
            .expressions
            .iter()
            .filter(|row| row.kind == ExpressionKind::GeneratedColumn)
        {
            if id_columns.has_column_in(expression.subject)
                && let Some(column) = catalog.find_column(expression.object)
                && catalog.is_narrow(column.type_oid)
                && let Some(tree) = Tree::parse(&expression.tree)
                && self
                    .start_analysis(id_columns, expression)
                    .evaluate(tree.strip_implicit_casts())
                    .is_id
            {
                id_columns.add(column, findings);
            }
        }
    }

    pub fn check_expressions(
        &mut self,
        keys: &KeyMap,
        id_columns: &IdColumns,
        findings: &mut FindingList,
    ) {
        let catalog = self.catalog;
        let id_domains: HashSet<Oid> = id_columns
            .iter()
            .filter_map(|column| catalog.domains.get(&column.type_oid))
            .flat_map(|domain| domain.constraining_domains.iter().copied())
            .collect();
        let references = id_columns
            .iter()
            .filter(|column| !keys.contains_key(&column.get_address()));
        let id_defaults: HashSet<Oid> =
            references.filter_map(|column| column.default_oid).collect();
        let others = catalog
            .expressions
            .iter()
            .filter(|expression| match expression.kind {
                ExpressionKind::View => false,
                ExpressionKind::Other => true,
                ExpressionKind::Default => id_defaults.contains(&expression.object.oid),
                ExpressionKind::DomainCheck => id_domains.contains(&expression.subject),
                _ => id_columns.has_column_in(expression.subject),
            });
        for expression in sort_views(catalog).into_iter().chain(others) {
            match Tree::parse(&expression.tree) {
                Some(tree) => self.check_expression(expression, &tree, keys, id_columns, findings),
                None => findings.add(
                    Severity::Error,
                    expression.object,
                    format!("It is nested more than {MAX_TREE_DEPTH} levels deep, so it was not checked."),
                    "Check that it accepts bigint keys, and add it to ignore.",
                ),
            }
        }
    }

    pub fn is_id_view_column(&self, address: ObjectAddress) -> bool {
        let columns = self.view_columns.get(&address.oid);
        columns.is_some_and(|columns| flow::get_numbered(columns, address.number).is_id)
    }

    fn check_expression(
        &mut self,
        expression: &Expression,
        tree: &Tree,
        keys: &KeyMap,
        id_columns: &IdColumns,
        findings: &mut FindingList,
    ) {
        let mut analysis = self.start_analysis(id_columns, expression);
        let values: Vec<FlowValue> = match expression.kind {
            ExpressionKind::View => tree
                .as_list()
                .iter()
                .flat_map(|query| analysis.evaluate_query(query))
                .collect(),
            ExpressionKind::IndexKeys => analysis.evaluate_all(tree.as_list()),
            ExpressionKind::GeneratedColumn => {
                let value = analysis.evaluate(tree.strip_implicit_casts());
                analysis.check_assignment(expression.object, value);
                vec![value]
            }
            ExpressionKind::Default => {
                let value = analysis.evaluate(tree);
                analysis.check_id_source(value);
                vec![value]
            }
            _ => vec![analysis.evaluate(tree)],
        };
        let is_check = matches!(
            expression.kind,
            ExpressionKind::Check | ExpressionKind::DomainCheck
        );
        if is_check && analysis.may_reject_new_ids(tree, false, keys) {
            let reason = format!(
                "It may reject new IDs, which are above {}.",
                round_down(analysis.next_id)
            );
            analysis.add_hazard(
                Severity::Error,
                reason,
                "Drop the constraint, or remove its limit on IDs.",
            );
        }
        for hazard in analysis.hazards {
            findings.add(
                hazard.severity,
                expression.object,
                hazard.reason,
                hazard.fix,
            );
        }
        if expression.kind == ExpressionKind::View {
            self.view_columns.insert(expression.subject, values);
        } else if expression.kind == ExpressionKind::IndexKeys {
            let new_types = values.iter().map(|value| value.new_type);
            self.index_expression_types
                .insert(expression.object.oid, new_types.collect());
        }
    }

    fn start_analysis<'s>(
        &'s mut self,
        id_columns: &'s IdColumns,
        expression: &Expression,
    ) -> FlowAnalysis<'s, 'a> {
        FlowAnalysis {
            catalog: self.catalog,
            id_columns,
            view_columns: &self.view_columns,
            resolver: &mut self.resolver,
            next_id: self.next_id,
            scopes: vec![FlowScope::Row(expression.subject)],
            sublink_columns: Vec::new(),
            hazards: Vec::new(),
        }
    }
}

/// Returns the power of 10 below `id`, so that a finding reads the same from call to call.
pub fn round_down(id: i64) -> i64 {
    10_i64.pow(id.max(1).ilog10())
}

/// Returns the views' queries, each after those of the views that it reads.
fn sort_views(catalog: &Catalog) -> Vec<&Expression> {
    let views = catalog
        .expressions
        .iter()
        .filter(|expression| expression.kind == ExpressionKind::View);
    let by_view: HashMap<ObjectAddress, &Expression> =
        views.clone().map(|view| (view.object, view)).collect();
    let order = sort_topologically(views.map(|view| view.object), |view| {
        let readers = catalog
            .get_dependencies_on(view)
            .map(|row| catalog.get_owning_object(row.dependent));
        readers
            .filter(|reader| *reader != view && by_view.contains_key(reader))
            .collect()
    });
    order.nodes.iter().map(|view| by_view[view]).collect()
}

/// Whether parsing the expression again may evaluate a domain's constraints, which are user code.
pub fn has_checked_literal(expression: &Expression, container_types: &HashSet<Oid>) -> bool {
    Tree::parse(&expression.tree).is_none_or(|tree| {
        tree.contains(&|node| {
            container_types.contains(&node.get_number("consttype")) && !node.is_true("constisnull")
        })
    })
}
