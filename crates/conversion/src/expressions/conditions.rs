//! Decides whether a CHECK constraint accepts new IDs.

use super::flow::{FlowAnalysis, FlowScope};
use super::tree::Tree;
use crate::catalog::ObjectAddress;
use crate::keys::KeyMap;

/// Built-in functions whose result does not depend on the size of an ID.
const SIZE_INDEPENDENT_FUNCTIONS: [&str; 7] = [
    "array_length",
    "array_lower",
    "array_ndims",
    "array_position",
    "cardinality",
    "num_nonnulls",
    "num_nulls",
];

impl FlowAnalysis<'_, '_> {
    /// Whether `condition` may be false for a new ID where it was true for the sequence's next
    /// value. With `is_negated`, whether it may be true where it was false.
    pub fn may_reject_new_ids(
        &mut self,
        condition: &Tree,
        is_negated: bool,
        keys: &KeyMap,
    ) -> bool {
        let arguments = condition.get_list("args");
        match (condition.get_tag(), arguments) {
            ("BOOLEXPR", _) => {
                let is_negated = is_negated != (condition.get_text("boolop") == "not");
                arguments
                    .iter()
                    .any(|argument| self.may_reject_new_ids(argument, is_negated, keys))
            }
            ("OPEXPR" | "DISTINCTEXPR" | "SCALARARRAYOPEXPR", [left, right]) => {
                match (self.evaluate(left).is_id, self.evaluate(right).is_id) {
                    (false, false) => self.may_any_child_reject(condition, is_negated, keys),
                    (true, true) => false,
                    (true, false) => !self.is_safe_comparison(condition, 0, is_negated, keys),
                    (false, true) => !self.is_safe_comparison(condition, 1, is_negated, keys),
                }
            }
            ("NULLTEST", _) => false,
            ("FUNCEXPR", _) if self.is_size_independent(condition) => false,
            ("VAR" | "COERCETODOMAINVALUE", _) => self.evaluate(condition).is_id,
            _ => self.may_any_child_reject(condition, is_negated, keys),
        }
    }

    fn may_any_child_reject(&mut self, tree: &Tree, is_negated: bool, keys: &KeyMap) -> bool {
        tree.get_children()
            .any(|child| self.may_reject_new_ids(child, is_negated, keys))
    }

    fn is_size_independent(&mut self, call: &Tree) -> bool {
        let function = self.resolver.get_function(call.get_number("funcid"));
        SIZE_INDEPENDENT_FUNCTIONS.contains(&function.builtin_name.as_str())
    }

    /// Judges a comparison whose operand at `id_index` is an ID, and whose other operand is not.
    fn is_safe_comparison(
        &mut self,
        comparison: &Tree,
        id_index: usize,
        is_negated: bool,
        keys: &KeyMap,
    ) -> bool {
        let operands = comparison.get_list("args");
        let operator = self.resolver.get_operator(comparison.get_number("opno"));
        let is_negated = is_negated != (comparison.get_tag() == "DISTINCTEXPR");
        let bound = operands[1 - id_index].find_integer();
        match operator.builtin_name.as_str() {
            // A list of allowed references excludes new rows with or without the conversion.
            name @ ("=" | "<>") => {
                (name == "<>") != is_negated || !self.is_key(&operands[id_index], keys)
            }
            name @ ("<" | "<=" | ">" | ">=") => {
                let is_upper_bound = (name.starts_with('<') == (id_index == 0)) != is_negated;
                !is_upper_bound || bound.is_some_and(|bound| bound > self.next_id)
            }
            _ => false,
        }
    }

    fn is_key(&self, operand: &Tree, keys: &KeyMap) -> bool {
        let Some(FlowScope::Row(table)) = self.find_scope(0) else {
            return false;
        };
        operand.contains(&|node| {
            node.get_tag() == "COERCETODOMAINVALUE"
                || keys.contains_key(&ObjectAddress::from_column(
                    *table,
                    node.get_number("varattno"),
                ))
        })
    }
}
