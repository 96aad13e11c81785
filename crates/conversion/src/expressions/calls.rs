//! The part of the flow analysis that handles functions, operators and casts.

use super::flow::{FlowAnalysis, FlowValue, NarrowSource, get_result_type};
use super::resolver::Callable;
use super::tree::{Tree, unescape_name};
use crate::catalog::types;
use crate::database::Oid;
use crate::findings::Severity;

/// Built-in functions and operators whose result has the magnitude of an ID among their arguments.
const PRESERVING_CALLS: [&str; 28] = [
    "+",
    "-",
    "*",
    "/",
    ">>",
    "|",
    "||",
    "abs",
    "any_value",
    "array_agg",
    "array_append",
    "array_cat",
    "array_prepend",
    "array_remove",
    "array_replace",
    "concat",
    "first_value",
    "generate_series",
    "lag",
    "last_value",
    "lead",
    "max",
    "min",
    "mode",
    "nth_value",
    "percentile_disc",
    "sum",
    "unnest",
];

/// Built-in functions that cut their first argument to a length or a pattern.
const TRUNCATING_FUNCTIONS: [&str; 5] = ["left", "lpad", "right", "rpad", "to_char"];

/// `FirstNormalObjectId`
const FIRST_USER_OID: Oid = 16384;

const REWRITE_FIX: &str = "Change the expression so that it accepts a bigint of 19 digits.";

impl FlowAnalysis<'_, '_> {
    pub fn evaluate_cast(&mut self, cast: &Tree) -> FlowValue {
        let arguments = cast.get_list("args");
        let operand = arguments.first().unwrap_or(cast.get("arg"));
        let value = self.evaluate(operand);
        let target_type = get_result_type(cast);
        let base_type = self.catalog.get_base_type(target_type);
        let modifier = arguments.get(1).and_then(Tree::find_integer).unwrap_or(-1);
        if let Some(new_type) = value.new_type {
            let null = self.resolver.format_null(new_type);
            let target = self.resolver.get_type_name(target_type);
            self.resolve_call(format!("CAST({null} AS {target})"), target_type);
        }
        if value.is_id && types::is_too_small_for_id(base_type, modifier) {
            let target = self.resolver.get_type_name(target_type);
            let reason = format!("It casts an ID to a type that cannot hold new IDs: {target}.");
            self.add_hazard(Severity::Error, reason, REWRITE_FIX);
            return FlowValue::default();
        }
        let source_type = self.catalog.get_base_type(get_result_type(operand));
        if types::is_narrow(base_type)
            && !types::is_narrow(source_type)
            && operand.get_tag() != "CONST"
        {
            return FlowValue::from_narrow_source(NarrowSource::Computation);
        }
        FlowValue {
            new_type: None,
            is_id: value.is_id && base_type != types::BOOL,
            ..value
        }
    }

    pub fn evaluate_function(&mut self, call: &Tree) -> FlowValue {
        self.evaluate(call.get("aggfilter"));
        let direct_arguments = call.get_list("aggdirectargs");
        let all_arguments = direct_arguments.iter().chain(call.get_list("args"));
        let mut arguments: Vec<_> = all_arguments
            .map(|argument| (argument, self.evaluate(argument)))
            .collect();
        // An aggregate lists the expressions of its ORDER BY clause as junk arguments.
        arguments.retain(|(argument, _)| !argument.is_true("resjunk"));
        if !arguments.iter().any(|(_, value)| value.is_affected()) {
            let is_user_defined = call.get_number::<Oid>("funcid") >= FIRST_USER_OID;
            if is_user_defined && self.catalog.is_narrow(get_result_type(call)) {
                return FlowValue::from_narrow_source(NarrowSource::Computation);
            }
            return FlowValue::default();
        }
        let oid_fields = ["funcid", "aggfnoid", "winfnoid"];
        let oid = oid_fields
            .iter()
            .map(|field| call.get_number::<Oid>(field))
            .max();
        let function = self.resolver.get_function(oid.unwrap_or_default());
        if arguments[0].1.is_id && TRUNCATING_FUNCTIONS.contains(&function.builtin_name.as_str()) {
            self.check_truncation(&function, &arguments);
        }
        self.evaluate_call(call, &function, &arguments, |mut texts| {
            let is_variadic = call.is_true("funcvariadic") || call.is_true("aggvariadic");
            if let Some(last) = texts.last_mut().filter(|_| is_variadic) {
                last.insert_str(0, "VARIADIC ");
            }
            let name = &function.name;
            if matches!(call.get_text("aggkind"), "o" | "h") {
                let (direct, ordered) = texts.split_at(direct_arguments.len());
                return format!(
                    "{name}({}) WITHIN GROUP (ORDER BY {})",
                    direct.join(", "),
                    ordered.join(", ")
                );
            }
            let window = if call.get_tag() == "WINDOWFUNC" {
                " OVER ()"
            } else {
                ""
            };
            format!("{name}({}){window}", texts.join(", "))
        })
    }

    pub fn evaluate_operator(&mut self, call: &Tree) -> FlowValue {
        let operands = call.get_list("args").iter();
        let operands: Vec<_> = operands
            .map(|operand| (operand, self.evaluate(operand)))
            .collect();
        if !operands.iter().any(|(_, value)| value.is_affected()) {
            return FlowValue::default();
        }
        let operator = self.resolver.get_operator(call.get_number("opno"));
        self.check_overflow(&operator, &operands);
        if operator.builtin_name == "=" && operands.iter().any(|(_, value)| value.is_id) {
            for (_, value) in operands.iter().filter(|(_, value)| !value.is_id) {
                self.check_id_source(*value);
            }
        }
        self.evaluate_call(call, &operator, &operands, |mut texts| {
            let right = texts.pop().unwrap_or_default();
            let left = texts.pop().unwrap_or_default();
            let quantifier = if call.get_tag() == "SCALARARRAYOPEXPR" {
                "ANY"
            } else {
                ""
            };
            format!("{left} {} {quantifier}({right})", operator.name)
        })
    }

    /// `format_call` builds the call from one typed NULL for each argument.
    fn evaluate_call(
        &mut self,
        call: &Tree,
        callable: &Callable,
        arguments: &[(&Tree, FlowValue)],
        format_call: impl FnOnce(Vec<String>) -> String,
    ) -> FlowValue {
        let is_id = arguments.iter().any(|(_, value)| value.is_id)
            && PRESERVING_CALLS.contains(&callable.builtin_name.as_str());
        if arguments.iter().all(|(_, value)| value.new_type.is_none()) {
            return FlowValue::new(None, is_id);
        }
        let texts = arguments
            .iter()
            .map(|(argument, value)| self.format_argument(argument, *value));
        let expression = format_call(texts.collect());
        let hazard_count = self.hazards.len();
        let new_type = self.resolve_call(expression, get_result_type(call));
        if callable.builtin_name == "/" && new_type == Some(types::NUMERIC) {
            let reason =
                "An integer division in it becomes a division of numeric values.".to_owned();
            self.add_hazard(
                Severity::Error,
                reason,
                "Use div(), or exclude the column if it holds no ID.",
            );
        }
        let is_user_defined = callable.builtin_name.is_empty() && callable.has_narrow_parameter;
        if is_user_defined && self.hazards.len() == hazard_count {
            self.add_hazard(
                Severity::Warning,
                format!(
                    "It will pass a bigint to {}, which may select another overload.",
                    callable.name
                ),
                "Check that the overload for bigint gives the same results.",
            );
        }
        FlowValue::new(new_type, is_id)
    }

    fn format_argument(&mut self, argument: &Tree, value: FlowValue) -> String {
        let null = self
            .resolver
            .format_null(value.new_type.unwrap_or_else(|| get_result_type(argument)));
        if argument.get_tag() != "NAMEDARGEXPR" {
            return null;
        }
        let name = unescape_name(argument.get_text("name")).replace('"', "\"\"");
        format!("\"{name}\" => {null}")
    }

    /// Returns the type of `expression` if it differs from `old_type`.
    fn resolve_call(&mut self, expression: String, old_type: Oid) -> Option<Oid> {
        match self.resolver.resolve_type(expression) {
            Ok(new_type) => (new_type != self.catalog.get_base_type(old_type)).then_some(new_type),
            Err(message) => {
                self.add_hazard(
                    Severity::Blocker,
                    format!("It cannot be created again for bigint: {message}."),
                    "Create that function, operator or cast for bigint, or drop this object and \
                     create it after the conversion.",
                );
                None
            }
        }
    }

    /// Checks a value that is used as an ID: compared with one, or the default of an ID column.
    pub fn check_id_source(&mut self, value: FlowValue) {
        match value.narrow_source {
            Some(NarrowSource::Computation) => self.add_hazard(
                Severity::Error,
                "It takes an ID from a cast or a function with a 32-bit result.".to_owned(),
                "Make that cast or function return bigint.",
            ),
            Some(NarrowSource::Column(address)) => {
                let name = self
                    .catalog
                    .find_column(address)
                    .map(|column| self.catalog.format_column(column));
                self.add_hazard(
                    Severity::Warning,
                    format!(
                        "It compares an ID with {}, which cannot hold new IDs.",
                        name.unwrap_or_default()
                    ),
                    "If that column holds IDs, add it to include_columns.",
                );
            }
            None => {}
        }
    }

    fn check_truncation(&mut self, function: &Callable, arguments: &[(&Tree, FlowValue)]) {
        let length = arguments
            .get(1)
            .and_then(|(length, _)| length.find_integer());
        if length.is_none_or(|length| length < types::ID_DIGIT_COUNT) {
            let reason = format!(
                "It passes an ID to {}, which may drop digits of new IDs.",
                function.builtin_name
            );
            self.add_hazard(Severity::Error, reason, REWRITE_FIX);
        }
    }

    fn check_overflow(&mut self, operator: &Callable, operands: &[(&Tree, FlowValue)]) {
        let [left, right] = operands else {
            return;
        };
        let (id, factor) = if left.1.is_id {
            (left, right)
        } else {
            (right, left)
        };
        if !id.1.is_id || !types::is_integer(get_result_type(id.0)) {
            return;
        }
        let severity = match (operator.builtin_name.as_str(), factor.0.find_integer()) {
            ("*", Some(factor)) if self.next_id.checked_mul(factor).is_some() => Severity::Warning,
            ("*" | "<<", _) => Severity::Error,
            _ => return,
        };
        let reason =
            "It multiplies or shifts an ID, which overflows bigint now or as IDs grow.".to_owned();
        self.add_hazard(severity, reason, "Cast the ID to numeric first.");
    }
}
