//! Finds where a routine puts an ID into a 32-bit argument, variable, result or column.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::syntax::{
    find_last_operand, find_result_list, iter_top_level, split_list, split_qualified_name,
};
use super::{RoutineSource, find_relations};
use crate::catalog::{Catalog, Column, Relation, types};
use crate::id_columns::IdColumns;
use crate::lexer::Token;
use crate::naming::find_reference_stem;

const NARROW_TYPE_NAMES: [&str; 5] = ["int", "integer", "int4", "smallint", "int2"];
const CAST: &str = "a cast";
const RESULT: &str = "its result";
const COMPARISONS: [&str; 7] = ["=", "<>", "!=", "<", ">", "<=", ">="];

/// The words before a parenthesis that leave an ID inside it an ID.
const PRESERVING_WORDS: [&str; 17] = [
    "coalesce",
    "max",
    "min",
    "array_agg",
    "array",
    "greatest",
    "least",
    "nullif",
    "unnest",
    "cast",
    "select",
    "distinct",
    "return",
    "next",
    "then",
    "else",
    "values",
];

/// The tokens after which the rest of a parenthesis no longer yields its value.
const VALUE_TERMINATORS: [&str; 3] = ["from", "where", "as"];

const OPERAND_TERMINATORS: [&str; 6] = ["and", "or", "then", "where", "from", ","];

pub struct NarrowingScan<'a> {
    catalog: &'a Catalog,
    id_columns: &'a IdColumns<'a>,
    source: &'a RoutineSource<'a>,
    /// The names of the ID columns in the routine's tables, and of the variables that receive one.
    id_names: HashSet<String>,
    /// The 32-bit variables and result, by each name that refers to one.
    pub variables: BTreeMap<String, String>,
    /// Descriptions of the variables, results and casts that receive an ID.
    pub narrow_uses: BTreeSet<String>,
    /// The columns that receive an ID and cannot hold it.
    pub narrow_columns: Vec<&'a Column>,
}

impl<'a> NarrowingScan<'a> {
    pub fn run(
        catalog: &'a Catalog,
        id_columns: &'a IdColumns<'a>,
        source: &'a RoutineSource<'a>,
        id_names: &HashSet<&str>,
    ) -> Self {
        let mut scan = Self {
            catalog,
            id_columns,
            source,
            id_names: id_names.iter().map(|name| name.to_string()).collect(),
            variables: BTreeMap::new(),
            narrow_uses: BTreeSet::new(),
            narrow_columns: Vec::new(),
        };
        scan.add_arguments();
        if catalog.is_narrow(source.routine.result_type) {
            scan.variables.insert(RESULT.to_owned(), RESULT.to_owned());
        }
        for statement in &source.statements {
            scan.add_declarations(statement);
            for index in 0..statement.len() {
                scan.scan_token(statement, index);
            }
            if source.routine.language == "sql" {
                scan.scan_results(&find_result_list(statement));
            }
        }
        scan
    }

    fn add_arguments(&mut self) {
        let routine = self.source.routine;
        let mut position = 0;
        for argument in &routine.arguments {
            position += usize::from(argument.is_input || routine.language != "sql");
            if argument.type_oid == types::INT8 && find_reference_stem(&argument.raw_name).is_some()
            {
                self.id_names.insert(argument.raw_name.clone());
            }
            if !self.catalog.is_narrow(argument.type_oid) {
                continue;
            }
            let parameter = format!("${position}");
            let name = if argument.raw_name.is_empty() {
                &parameter
            } else {
                &argument.raw_name
            };
            self.variables.insert(name.clone(), name.clone());
            if argument.is_input {
                self.variables.insert(parameter.clone(), name.clone());
            }
        }
    }

    /// Adds each `name integer` in a `DECLARE` section or a column list, and each `ALIAS FOR`.
    fn add_declarations(&mut self, statement: &[Token]) {
        for (index, token) in statement.iter().enumerate() {
            let Some(name) = token.as_word() else {
                continue;
            };
            if index > 0 && !statement[index - 1].is_any(&["declare", "(", ","]) {
                continue;
            }
            let rest = &statement[index + 1..];
            let rest = if rest.first().is_some_and(|token| token.is("constant")) {
                &rest[1..]
            } else {
                rest
            };
            if let [alias, _, Token::Word(target)] = rest
                && alias.is("alias")
                && let Some(variable) = self.variables.get(target).cloned()
            {
                self.variables.insert(name.to_owned(), variable);
            } else if self.is_narrow_type(rest) {
                self.variables.insert(name.to_owned(), name.to_owned());
                let initializer = iter_top_level(rest)
                    .take(6)
                    .find(|(_, token)| token.is_any(&[":=", "=", "default"]));
                if initializer.is_some_and(|(index, _)| self.is_id(&rest[index + 1..])) {
                    self.narrow_uses.insert(name.to_owned());
                }
            }
        }
    }

    fn scan_token(&mut self, statement: &[Token], index: usize) {
        let (before, after) = (&statement[..index], &statement[index + 1..]);
        let follows = |keywords: &[&str]| before.last().is_some_and(|token| token.is_any(keywords));
        match &statement[index] {
            token if token.is("::") && self.is_narrow_type(after) => {
                self.scan_cast(find_last_operand(before))
            }
            token if token.is("cast") && !after.is_empty() => {
                let operand = &after[1..];
                let type_start = iter_top_level(operand).find(|(_, token)| token.is("as"));
                if type_start.is_some_and(|(index, _)| self.is_narrow_type(&operand[index + 1..])) {
                    self.scan_cast(operand);
                }
            }
            token if token.is(":=") => self.scan_assignment(before, after),
            token if token.is_any(&COMPARISONS) => self.scan_comparison(before, token, after),
            token if token.is("into") && follows(&["insert"]) => self.scan_insert(after),
            token if token.is("into") && !follows(&["merge"]) => {
                let is_strict = after.first().is_some_and(|token| token.is("strict"));
                self.scan_targets(&after[usize::from(is_strict)..], statement);
            }
            token if token.is("for") => self.scan_targets(after, after),
            token if token.is("return") && after.first().is_some_and(|token| token.is("query")) => {
                self.scan_results(&find_result_list(after));
            }
            token if token.is("return") => self.scan_results(&[after]),
            _ => {}
        }
    }

    fn scan_cast(&mut self, operand: &[Token]) {
        if self.is_id(operand) {
            self.narrow_uses.insert(CAST.to_owned());
        }
    }

    /// Scans `variable := value`, `NEW.column := value` and `SET column = value`.
    fn scan_assignment(&mut self, before: &[Token], value: &[Token]) {
        let value = split_list(value).0[0];
        match before {
            [.., prefix, Token::Word(name)] if prefix.is_any(&[".", "set", ","]) => {
                let tables = self.source.tables.iter();
                let columns: Vec<_> = tables.filter_map(|table| table.find_column(name)).collect();
                for column in columns {
                    self.scan_column_assignment(column, value);
                }
            }
            [.., target] if self.is_id(value) => self.add_id_variable(target),
            _ => {}
        }
    }

    fn scan_comparison(&mut self, before: &[Token], operator: &Token, after: &[Token]) {
        let (Some(left), Some(right)) = (before.last(), find_first_name(after)) else {
            return;
        };
        let is_id_name = |token: &Token| {
            token
                .as_word()
                .is_some_and(|name| self.id_names.contains(name))
        };
        let is_assignment = match before {
            [.., prefix, _] if prefix.is_any(&["set", ",", "begin", "then", "else", "loop"]) => {
                true
            }
            [record, _, _] => record.is("new"),
            _ => before.len() == 1,
        };
        let (is_left_id, is_right_id) = (is_id_name(left), is_id_name(right));
        if is_left_id {
            self.add_variable_use(right);
            let operand =
                iter_top_level(after).take_while(|(_, token)| !token.is_any(&OPERAND_TERMINATORS));
            let mut casts = operand.filter(|(_, token)| token.is("::"));
            if casts.any(|(index, _)| self.is_narrow_type(&after[index + 1..])) {
                self.narrow_uses.insert(CAST.to_owned());
            }
        }
        if is_right_id {
            self.add_variable_use(left);
        }
        if is_assignment && operator.is("=") {
            self.scan_assignment(before, after);
        }
    }

    /// Scans the variables that receive a row of `query`, after `INTO` or `FOR`.
    fn scan_targets(&mut self, targets: &[Token], query: &[Token]) {
        for (target, value) in split_list(targets)
            .0
            .into_iter()
            .zip(find_result_list(query))
        {
            if let Some(variable) = target.first().filter(|_| self.is_id(value)) {
                self.add_id_variable(variable);
            }
        }
    }

    fn scan_results(&mut self, values: &[&[Token]]) {
        let routine = self.source.routine;
        let outputs = routine
            .arguments
            .iter()
            .filter(|argument| argument.is_output);
        let mut result_types: Vec<_> = outputs.map(|argument| argument.type_oid).collect();
        if result_types.is_empty() {
            result_types = match self.catalog.find_relation_by_row_type(routine.result_type) {
                Some(relation) if relation.is_view() => Vec::new(),
                Some(relation) => {
                    let get_type = |column: &Column| {
                        self.id_columns
                            .get_new_type(column.get_address())
                            .unwrap_or(column.type_oid)
                    };
                    relation.columns.iter().map(get_type).collect()
                }
                None => vec![routine.result_type],
            };
        }
        let mut results = result_types.into_iter().zip(values);
        if results.any(|(type_oid, value)| self.catalog.is_narrow(type_oid) && self.is_id(value)) {
            self.narrow_uses.insert(RESULT.to_owned());
        }
    }

    /// Scans what follows `INSERT INTO`.
    fn scan_insert(&mut self, tokens: &[Token]) {
        let Some((schema, name, rest)) = split_qualified_name(tokens) else {
            return;
        };
        let column_names = match rest {
            [open, list @ ..] if open.is("(") => Some(split_list(list).0),
            _ => None,
        };
        let values =
            match iter_top_level(rest).find(|(_, token)| token.is_any(&["values", "select"])) {
                Some((index, keyword)) => {
                    let start = index + 1 + usize::from(keyword.is("values"));
                    self.expand_trigger_rows(split_list(rest.get(start..).unwrap_or_default()).0)
                }
                None => return,
            };
        for table in find_relations(self.catalog, self.source.routine, schema, name) {
            for (column, value) in list_target_columns(table, column_names.as_deref())
                .into_iter()
                .zip(&values)
            {
                if let Some(column) = column {
                    self.scan_column_assignment(column, value);
                }
            }
        }
    }

    /// Replaces `NEW.*` and `OLD.*` with the columns of the trigger's table.
    fn expand_trigger_rows(&self, values: Vec<&[Token]>) -> Vec<Vec<Token>> {
        let expanded = values.into_iter().flat_map(|value| {
            match (value, self.source.trigger_tables.first()) {
                ([.., dot, star], Some(table)) if dot.is(".") && star.is("*") => table
                    .columns
                    .iter()
                    .map(|column| vec![Token::Word(column.raw_name.clone())])
                    .collect(),
                _ => vec![value.to_vec()],
            }
        });
        expanded.collect()
    }

    fn scan_column_assignment(&mut self, column: &'a Column, value: &[Token]) {
        if self.id_columns.contains(column.get_address()) {
            if let [variable] = value {
                self.add_variable_use(variable);
            }
        } else if self.is_id(value)
            && self.catalog.is_too_small_for_id(column)
            && !self.catalog.get_table(column).is_view()
        {
            self.narrow_columns.push(column);
        }
    }

    fn add_id_variable(&mut self, variable: &Token) {
        self.id_names.extend(variable.as_word().map(str::to_owned));
        self.add_variable_use(variable);
    }

    fn add_variable_use(&mut self, token: &Token) {
        let variable = token.as_word().and_then(|name| self.variables.get(name));
        self.narrow_uses.extend(variable.cloned());
    }

    fn is_narrow_type(&self, tokens: &[Token]) -> bool {
        split_qualified_name(tokens).is_some_and(|(_, name, _)| {
            NARROW_TYPE_NAMES.contains(&name) || self.source.narrow_domain_names.contains(name)
        })
    }

    /// Whether the value of the expression at the start of `tokens` is an ID: `NEW.id` and
    /// `max(id)` are, `count(id)` and `id % 16` are not.
    fn is_id(&self, tokens: &[Token]) -> bool {
        // For each open parenthesis, whether an ID at the current position is the expression's value.
        let mut is_value = vec![true];
        for (index, token) in tokens.iter().enumerate() {
            let previous = tokens[..index].last();
            let Some(current) = is_value.last_mut() else {
                return false;
            };
            match token {
                _ if token.is("(") => {
                    let is_opaque_call = previous.is_some_and(|name| {
                        name.as_word().is_some() && !name.is_any(&PRESERVING_WORDS)
                    });
                    let is_inner_value = *current && !is_opaque_call;
                    is_value.push(is_inner_value);
                }
                _ if token.is(")") => drop(is_value.pop()),
                _ if token.is_any(&VALUE_TERMINATORS) => *current = false,
                Token::Word(name) | Token::Literal(name)
                    if *current && self.id_names.contains(name.as_str()) =>
                {
                    let is_text = matches!(token, Token::Literal(_))
                        && !previous.is_some_and(|token| token.is_any(&["->>", "->"]));
                    let is_reduced = tokens.get(index + 1).is_some_and(|next| {
                        next.is_any(&COMPARISONS) || next.is_any(&["%", "&", "is", "in", "."])
                    });
                    if !is_text
                        && !is_reduced
                        && !previous.is_some_and(|token| token.is_any(&COMPARISONS))
                    {
                        return true;
                    }
                }
                _ => {}
            }
        }
        false
    }
}

/// Returns the last part of the name at the start of `tokens`, also inside `ANY (...)`.
fn find_first_name(tokens: &[Token]) -> Option<&Token> {
    let start = tokens
        .iter()
        .position(|token| !token.is_any(&["any", "all", "("]))?;
    match &tokens[start..] {
        [_, dot, name, ..] if dot.is(".") => Some(name),
        rest => rest.first(),
    }
}

fn list_target_columns<'a>(
    table: &'a Relation,
    names: Option<&[&[Token]]>,
) -> Vec<Option<&'a Column>> {
    match names {
        Some(names) => names
            .iter()
            .map(|name| table.find_column(name.first()?.as_word()?))
            .collect(),
        None => table.columns.iter().map(Some).collect(),
    }
}
