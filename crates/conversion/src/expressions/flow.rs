//! Follows IDs and changed types through an expression, as the parser would after the conversion.

use std::collections::HashMap;

use super::resolver::Resolver;
use super::tree::Tree;
use crate::catalog::{Catalog, ObjectAddress, types};
use crate::database::Oid;
use crate::findings::Severity;
use crate::id_columns::IdColumns;

/// What the conversion changes about the result of an expression.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FlowValue {
    /// The type that it has afterwards, if that differs.
    pub new_type: Option<Oid>,
    /// Whether it is an ID, an array of IDs, or an ID's digits.
    pub is_id: bool,
    /// Where it comes from, if it stays a 32-bit value that could be meant as an ID.
    pub narrow_source: Option<NarrowSource>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NarrowSource {
    Column(ObjectAddress),
    /// A cast such as `current_setting('app.user')::integer`, or a user-defined function.
    Computation,
}

impl FlowValue {
    pub fn new(new_type: Option<Oid>, is_id: bool) -> Self {
        Self {
            new_type,
            is_id,
            narrow_source: None,
        }
    }

    pub fn from_narrow_source(source: NarrowSource) -> Self {
        Self {
            narrow_source: Some(source),
            ..Self::default()
        }
    }

    pub fn is_affected(&self) -> bool {
        self.is_id || self.new_type.is_some()
    }
}

/// A reason why an expression fails or gives a wrong result after the conversion.
pub struct Hazard {
    pub severity: Severity,
    pub reason: String,
    pub fix: &'static str,
}

/// What a `VAR` node can refer to at one query level.
pub enum FlowScope {
    /// The row of a table, for an expression that is not a query.
    Row(Oid),
    Query {
        range_table: Vec<Vec<FlowValue>>,
        common_tables: HashMap<String, Vec<FlowValue>>,
    },
}

/// The result columns of each view that has been analyzed.
pub type ViewColumns = HashMap<Oid, Vec<FlowValue>>;

pub struct FlowAnalysis<'a, 'db> {
    pub catalog: &'a Catalog,
    pub id_columns: &'a IdColumns<'a>,
    pub view_columns: &'a ViewColumns,
    pub resolver: &'a mut Resolver<'db>,
    pub next_id: i64,
    pub scopes: Vec<FlowScope>,
    /// The columns of the subquery whose `IN` or `ANY` test is being analyzed.
    pub sublink_columns: Vec<FlowValue>,
    pub hazards: Vec<Hazard>,
}

const PARAM_SUBLINK: &str = "2";
const EXPR_SUBLINK: &str = "4";
const ARRAY_SUBLINK: &str = "6";

impl FlowAnalysis<'_, '_> {
    pub fn evaluate(&mut self, tree: &Tree) -> FlowValue {
        match tree.get_tag() {
            "VAR" => self.evaluate_variable(tree),
            "COERCETODOMAINVALUE" => FlowValue::new(None, true),
            "PARAM" if tree.get_text("paramkind") == PARAM_SUBLINK => {
                get_numbered(&self.sublink_columns, tree.get_number("paramid"))
            }
            "TARGETENTRY" => self.evaluate(tree.get("expr")),
            "NAMEDARGEXPR" | "COLLATEEXPR" => self.evaluate(tree.get("arg")),
            "CASEWHEN" => {
                self.evaluate(tree.get("expr"));
                self.evaluate(tree.get("result"))
            }
            "CASEEXPR" => {
                self.evaluate(tree.get("arg"));
                self.evaluate_alternatives(
                    tree,
                    tree.get_list("args").iter().chain([tree.get("defresult")]),
                )
            }
            "COALESCEEXPR" | "MINMAXEXPR" => {
                self.evaluate_alternatives(tree, tree.get_list("args"))
            }
            "NULLIFEXPR" => self
                .evaluate_all(tree.get_list("args"))
                .first()
                .copied()
                .unwrap_or_default(),
            "ARRAYEXPR" => {
                let values = self.evaluate_all(tree.get_list("elements"));
                combine_alternatives(
                    tree.get_number("array_typeid"),
                    values.into_iter().map(convert_to_array),
                )
            }
            "SUBSCRIPTINGREF" => self.evaluate_subscript(tree),
            "FIELDSELECT" => self.evaluate_field(tree),
            "SUBLINK" => self.evaluate_sublink(tree),
            "FUNCEXPR" if tree.is_cast() => self.evaluate_cast(tree),
            "RELABELTYPE" | "COERCEVIAIO" | "ARRAYCOERCEEXPR" | "COERCETODOMAIN" => {
                self.evaluate_cast(tree)
            }
            "FUNCEXPR" | "AGGREF" | "WINDOWFUNC" => self.evaluate_function(tree),
            "OPEXPR" | "DISTINCTEXPR" | "SCALARARRAYOPEXPR" => self.evaluate_operator(tree),
            "QUERY" => {
                self.evaluate_query(tree);
                FlowValue::default()
            }
            _ => {
                for child in tree.get_children() {
                    self.evaluate(child);
                }
                FlowValue::default()
            }
        }
    }

    pub fn evaluate_all(&mut self, trees: &[Tree]) -> Vec<FlowValue> {
        trees.iter().map(|tree| self.evaluate(tree)).collect()
    }

    pub fn add_hazard(&mut self, severity: Severity, reason: String, fix: &'static str) {
        self.hazards.push(Hazard {
            severity,
            reason,
            fix,
        });
    }

    pub fn get_column_value(&self, relation: Oid, number: i16) -> FlowValue {
        if let Some(columns) = self.view_columns.get(&relation) {
            return get_numbered(columns, number);
        }
        let address = ObjectAddress::from_column(relation, number);
        if self.id_columns.contains(address) {
            return FlowValue::new(self.id_columns.get_new_type(address), true);
        }
        match self.catalog.find_column(address) {
            Some(column) if self.catalog.is_narrow(column.type_oid) => {
                FlowValue::from_narrow_source(NarrowSource::Column(address))
            }
            _ => FlowValue::default(),
        }
    }

    /// Returns the scope that is `levels_up` queries outside the current one.
    pub fn find_scope(&self, levels_up: usize) -> Option<&FlowScope> {
        self.scopes.iter().rev().nth(levels_up)
    }

    fn evaluate_variable(&self, tree: &Tree) -> FlowValue {
        let number = tree.get_number("varattno");
        match self.find_scope(tree.get_number("varlevelsup")) {
            Some(FlowScope::Row(relation)) => self.get_column_value(*relation, number),
            Some(FlowScope::Query { range_table, .. }) => {
                let entry = range_table.get(tree.get_number::<usize>("varno").wrapping_sub(1));
                entry.map_or_else(FlowValue::default, |columns| get_numbered(columns, number))
            }
            None => FlowValue::default(),
        }
    }

    fn evaluate_alternatives<'t>(
        &mut self,
        tree: &Tree,
        alternatives: impl IntoIterator<Item = &'t Tree<'t>>,
    ) -> FlowValue {
        let values = alternatives
            .into_iter()
            .map(|alternative| self.evaluate(alternative));
        combine_alternatives(tree.find_type().unwrap_or_default(), values)
    }

    fn evaluate_subscript(&mut self, tree: &Tree) -> FlowValue {
        self.evaluate(tree.get("refassgnexpr"));
        let subscripts = tree
            .get_list("refupperindexpr")
            .iter()
            .chain(tree.get_list("reflowerindexpr"));
        for subscript in subscripts {
            if self.evaluate(subscript).is_id && get_result_type(subscript) == types::INT4 {
                let reason = "It uses an ID as a subscript, which has 32 bits.".to_owned();
                self.add_hazard(
                    Severity::Error,
                    reason,
                    "Look the value up in a table instead.",
                );
            }
        }
        let array = self.evaluate(tree.get("refexpr"));
        let new_type = array
            .new_type
            .and(types::get_wide_type(tree.get_number("refrestype")));
        FlowValue { new_type, ..array }
    }

    fn evaluate_field(&mut self, tree: &Tree) -> FlowValue {
        let row = tree.get("arg");
        self.evaluate(row);
        match self.catalog.find_relation_by_row_type(get_result_type(row)) {
            Some(relation) => self.get_column_value(relation.oid, tree.get_number("fieldnum")),
            None => FlowValue::default(),
        }
    }

    fn evaluate_sublink(&mut self, tree: &Tree) -> FlowValue {
        let columns = self.evaluate_query(tree.get("subselect"));
        let first = get_numbered(&columns, 1);
        let outer_columns = std::mem::replace(&mut self.sublink_columns, columns);
        self.evaluate(tree.get("testexpr"));
        self.sublink_columns = outer_columns;
        match tree.get_text("subLinkType") {
            EXPR_SUBLINK => first,
            ARRAY_SUBLINK => convert_to_array(first),
            _ => FlowValue::default(),
        }
    }
}

/// Returns the column with a 1-based number. System columns and whole rows are unchanged.
pub fn get_numbered(columns: &[FlowValue], number: i16) -> FlowValue {
    columns
        .get((number as usize).wrapping_sub(1))
        .copied()
        .unwrap_or_default()
}

/// Returns the type that an expression has before the conversion, as `exprType` does.
pub fn get_result_type(tree: &Tree) -> Oid {
    let get_first_column_type = || {
        let first = tree.get("subselect").get_list("targetList").first();
        first.map_or(types::BOOL, get_result_type)
    };
    match (tree.get_tag(), tree.get_text("subLinkType")) {
        ("TARGETENTRY", _) => get_result_type(tree.get("expr")),
        ("NAMEDARGEXPR" | "COLLATEEXPR", _) => get_result_type(tree.get("arg")),
        (_, EXPR_SUBLINK) => get_first_column_type(),
        (_, ARRAY_SUBLINK) => {
            types::find_array_type(get_first_column_type()).unwrap_or(types::TEXT_ARRAY)
        }
        ("JSONCONSTRUCTOREXPR" | "JSONEXPR", _) => tree.get("returning").get_number("typid"),
        _ => tree.find_type().unwrap_or(types::BOOL),
    }
}

/// Returns the value of a `CASE`, a `UNION` column or the like, whose type was `old_type`.
pub fn combine_alternatives(
    old_type: Oid,
    values: impl IntoIterator<Item = FlowValue>,
) -> FlowValue {
    let mut result = FlowValue::default();
    for value in values {
        let is_wider = types::is_narrow(old_type)
            || (matches!(old_type, types::INT8 | types::INT8_ARRAY)
                && value.new_type != Some(old_type));
        result.new_type = result.new_type.or(value.new_type.filter(|_| is_wider));
        result.is_id |= value.is_id;
        result.narrow_source = result.narrow_source.or(value.narrow_source);
    }
    result
}

fn convert_to_array(element: FlowValue) -> FlowValue {
    let new_type = element
        .new_type
        .map(|new_type| types::find_array_type(new_type).unwrap_or(new_type));
    FlowValue {
        new_type,
        ..element
    }
}
