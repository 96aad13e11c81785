//! Finds the routines and triggers that use a sequence which the conversion drops.

use std::collections::HashMap;

use super::RoutineSource;
use crate::catalog::{Catalog, ObjectAddress, Relation};
use crate::findings::{FindingList, Severity};
use crate::lexer::{Token, tokenize};
use crate::sequences::SequenceMap;

const FIX: &str =
    "Use snowflake_next() for a new ID, and INSERT ... RETURNING for the ID of a new row.";

pub struct SequenceNames<'a>(HashMap<&'a str, Vec<&'a Relation>>);

impl<'a> SequenceNames<'a> {
    pub fn new(sequences: &SequenceMap<'a>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for obsolete in sequences.values() {
            by_name
                .entry(obsolete.sequence.raw_name.as_str())
                .or_default()
                .push(obsolete.sequence);
        }
        Self(by_name)
    }

    fn report_mentions(&self, object: ObjectAddress, tokens: &[Token], findings: &mut FindingList) {
        for (index, token) in tokens.iter().enumerate() {
            let mut candidates = token
                .as_word()
                .and_then(|name| self.0.get(name))
                .into_iter()
                .flatten();
            let sequence = match &tokens[..index] {
                [.., Token::Word(schema), dot] if dot.is(".") => {
                    candidates.find(|sequence| sequence.raw_schema == *schema)
                }
                _ => candidates.next(),
            };
            if let Some(sequence) = sequence {
                let reason = format!(
                    "It uses the sequence {}, which no longer generates the key.",
                    sequence.name
                );
                findings.add(Severity::Error, object, reason, FIX);
            }
        }
    }

    pub fn check_trigger_arguments(&self, catalog: &Catalog, findings: &mut FindingList) {
        for trigger in &catalog.triggers {
            self.report_mentions(trigger.object, &tokenize(&trigger.arguments), findings);
        }
    }

    /// `uses_key_table` says whether the routine names, or is a trigger on, a table with a key.
    pub fn check_routine(
        &self,
        source: &RoutineSource,
        uses_key_table: bool,
        findings: &mut FindingList,
    ) {
        if self.0.is_empty() {
            return;
        }
        let severity = if uses_key_table || source.tables.is_empty() {
            Severity::Error
        } else {
            Severity::Warning
        };
        for statement in &source.statements {
            self.report_mentions(source.routine.get_address(), statement, findings);
            for function in
                (0..statement.len()).filter_map(|index| find_indirect_call(&statement[index..]))
            {
                let reason = format!(
                    "It calls {function}() on a sequence that it does not name. For a converted key \
                     that gives a stale value, NULL or an error."
                );
                findings.add(severity, source.routine.get_address(), reason, FIX);
            }
        }
    }
}

/// Returns the function that `tokens` calls, if it uses a sequence that is known only at run time.
fn find_indirect_call(tokens: &[Token]) -> Option<&str> {
    let [function, open, arguments @ ..] = tokens else {
        return None;
    };
    let is_literal = matches!(arguments, [Token::Literal(_), next, ..] if !next.is("||"));
    let is_indirect = function.is("lastval")
        || (function.is_any(&["nextval", "currval", "setval"]) && !is_literal);
    function.as_word().filter(|_| is_indirect && open.is("("))
}
