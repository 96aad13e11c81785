//! The part of the flow analysis that handles queries: range tables, `WITH`, set operations, and
//! the columns that a rule or a routine writes.

use std::collections::HashMap;

use super::flow::{
    FlowAnalysis, FlowScope, FlowValue, combine_alternatives, get_numbered, get_result_type,
};
use super::tree::Tree;
use crate::catalog::ObjectAddress;
use crate::database::Oid;
use crate::findings::Severity;

/// The fields of a `QUERY` that hold expressions and yield no column.
const CLAUSE_FIELDS: [&str; 8] = [
    "jointree",
    "havingQual",
    "windowClause",
    "limitOffset",
    "limitCount",
    "mergeJoinCondition",
    "withCheckOptions",
    "utilityStmt",
];

/// The values of `RTEKind` that are the same in every PostgreSQL version.
const RTE_RELATION: &str = "0";
const RTE_SUBQUERY: &str = "1";
const RTE_JOIN: &str = "2";
const RTE_FUNCTION: &str = "3";
const RTE_VALUES: &str = "5";
const RTE_CTE: &str = "6";

impl FlowAnalysis<'_, '_> {
    /// Returns the result columns of a query.
    pub fn evaluate_query(&mut self, query: &Tree) -> Vec<FlowValue> {
        self.enter_query(query);
        for field in CLAUSE_FIELDS {
            self.evaluate(query.get(field));
        }
        let target = query
            .get_list("rtable")
            .get(query.get_number::<usize>("resultRelation").wrapping_sub(1));
        let columns = match target {
            Some(target) => self.evaluate_modification(query, target.get_number("relid")),
            None if query.get("setOperations").get_tag().is_empty() => {
                self.evaluate_all(query.get_list("targetList"))
            }
            None => self.evaluate_set_operation(query.get("setOperations")),
        };
        self.scopes.pop();
        columns
    }

    /// Pushes the scope of a query.
    fn enter_query(&mut self, query: &Tree) {
        self.scopes.push(FlowScope::Query {
            range_table: Vec::new(),
            common_tables: HashMap::new(),
        });
        for common_table in query.get_list("cteList") {
            self.evaluate_common_table(common_table);
        }
        for entry in query.get_list("rtable") {
            let columns = self.evaluate_range_entry(entry);
            if let Some(FlowScope::Query { range_table, .. }) = self.scopes.last_mut() {
                range_table.push(columns);
            }
        }
    }

    fn evaluate_common_table(&mut self, common_table: &Tree) {
        let name = common_table.get_text("ctename");
        let query = common_table.get("ctequery");
        let is_recursive = common_table.is_true("cterecursive");
        // A recursive query reads its own columns, so it is evaluated until they stop changing.
        for _ in 0..common_table.get_list("ctecolnames").len() + 2 {
            let columns = self.evaluate_query(query);
            let Some(FlowScope::Query { common_tables, .. }) = self.scopes.last_mut() else {
                return;
            };
            let previous = common_tables.insert(name.to_owned(), columns.clone());
            if !is_recursive {
                return;
            }
            if previous.as_ref() == Some(&columns) {
                return self.check_recursive_types(query, &columns);
            }
        }
    }

    /// PostgreSQL requires that the non-recursive term has the types of the whole query.
    fn check_recursive_types(&mut self, query: &Tree, columns: &[FlowValue]) {
        let operation = query.get("setOperations");
        self.enter_query(query);
        let initial_columns = self.evaluate_set_operation(operation.get("larg"));
        self.scopes.pop();
        if initial_columns
            .iter()
            .zip(columns)
            .any(|(initial, column)| initial.new_type != column.new_type)
        {
            self.add_hazard(
                Severity::Blocker,
                "A column of its recursive query becomes bigint, but not in the non-recursive term.".to_owned(),
                "Cast that column to bigint in the non-recursive term.",
            );
        }
    }

    fn evaluate_range_entry(&mut self, entry: &Tree) -> Vec<FlowValue> {
        match entry.get_text("rtekind") {
            RTE_RELATION => self.get_relation_values(entry.get_number("relid")),
            RTE_SUBQUERY => self.evaluate_query(entry.get("subquery")),
            RTE_JOIN => {
                let aliases = entry.get_list("joinaliasvars").iter();
                aliases
                    .map(|alias| self.evaluate_join_alias(alias))
                    .collect()
            }
            RTE_FUNCTION => {
                let functions = entry.get_list("functions").iter();
                functions
                    .flat_map(|function| self.evaluate_table_function(function))
                    .collect()
            }
            RTE_VALUES => self.evaluate_values(entry.get_list("values_lists")),
            RTE_CTE => match self.find_scope(entry.get_number("ctelevelsup")) {
                Some(FlowScope::Query { common_tables, .. }) => common_tables
                    .get(entry.get_text("ctename"))
                    .cloned()
                    .unwrap_or_default(),
                _ => Vec::new(),
            },
            // `RTE_GROUP` is 9 in PostgreSQL 18, and 10 in 19.
            _ if !entry.get_list("groupexprs").is_empty() => {
                self.evaluate_all(entry.get_list("groupexprs"))
            }
            _ => {
                self.evaluate(entry);
                Vec::new()
            }
        }
    }

    fn get_relation_values(&self, relation: Oid) -> Vec<FlowValue> {
        let last_column = self
            .catalog
            .relations
            .get(&relation)
            .and_then(|relation| relation.columns.last());
        let numbers = 1..=last_column.map_or(0, |column| column.number);
        numbers
            .map(|number| self.get_column_value(relation, number))
            .collect()
    }

    /// The parser derives the casts of a `USING` column again, so they are no hazard.
    fn evaluate_join_alias(&mut self, alias: &Tree) -> FlowValue {
        let sides = match alias.get_tag() {
            "COALESCEEXPR" => alias.get_list("args"),
            _ => std::slice::from_ref(alias),
        };
        let values = sides
            .iter()
            .map(|side| self.evaluate(side.strip_implicit_casts()));
        combine_alternatives(get_result_type(alias), values)
    }

    fn evaluate_table_function(&mut self, function: &Tree) -> Vec<FlowValue> {
        let call = function.get("funcexpr");
        let value = self.evaluate(call);
        let column_count = function.get_number("funccolcount");
        match self
            .catalog
            .find_relation_by_row_type(get_result_type(call))
        {
            Some(relation) => self.get_relation_values(relation.oid),
            None if column_count == 1 => vec![value],
            None => vec![FlowValue::default(); column_count],
        }
    }

    fn evaluate_values(&mut self, rows: &[Tree]) -> Vec<FlowValue> {
        let mut columns = Vec::new();
        for row in rows {
            columns.resize(row.as_list().len(), FlowValue::default());
            for (column, item) in columns.iter_mut().zip(row.as_list()) {
                *column =
                    combine_alternatives(get_result_type(item), [*column, self.evaluate(item)]);
            }
        }
        columns
    }

    fn evaluate_set_operation(&mut self, operation: &Tree) -> Vec<FlowValue> {
        if operation.get_tag() == "RANGETBLREF" {
            let Some(FlowScope::Query { range_table, .. }) = self.scopes.last() else {
                return Vec::new();
            };
            let index = operation.get_number::<usize>("rtindex").wrapping_sub(1);
            return range_table.get(index).cloned().unwrap_or_default();
        }
        let left = self.evaluate_set_operation(operation.get("larg"));
        let right = self.evaluate_set_operation(operation.get("rarg"));
        // The first item of an OID list is the marker `o`.
        let old_types = operation.get_list("colTypes").iter().skip(1);
        let columns = old_types.zip(1..).map(|(old_type, number)| {
            let values = [get_numbered(&left, number), get_numbered(&right, number)];
            combine_alternatives(old_type.as_text().parse().unwrap_or_default(), values)
        });
        columns.collect()
    }

    /// Checks the assignments of an `INSERT`, `UPDATE` or `MERGE`, and returns its `RETURNING` list.
    fn evaluate_modification(&mut self, query: &Tree, table: Oid) -> Vec<FlowValue> {
        let conflict = query.get("onConflict");
        self.evaluate(conflict.get("onConflictWhere"));
        let merge_actions = query.get_list("mergeActionList");
        let assignments = (query.get_list("targetList").iter())
            .chain(conflict.get_list("onConflictSet"))
            .chain(
                merge_actions
                    .iter()
                    .flat_map(|action| action.get_list("targetList")),
            );
        for assignment in assignments {
            let value = self.evaluate(assignment.get("expr").strip_implicit_casts());
            self.check_assignment(
                ObjectAddress::from_column(table, assignment.get_number("resno")),
                value,
            );
        }
        self.evaluate_all(query.get_list("returningList"))
    }

    pub fn check_assignment(&mut self, target: ObjectAddress, value: FlowValue) {
        if let Some(column) = self.catalog.find_column(target)
            && value.is_id
            && self
                .get_column_value(target.oid, target.number)
                .new_type
                .is_none()
            && self.catalog.is_too_small_for_id(column)
        {
            self.add_hazard(
                Severity::Error,
                format!(
                    "It stores an ID in {}, which cannot hold new IDs.",
                    self.catalog.format_column(column)
                ),
                "Widen that column, or add it to include_columns.",
            );
        }
    }
}
