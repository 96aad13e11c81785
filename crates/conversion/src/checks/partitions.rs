//! Checks the tables that are partitioned by an ID.

use crate::Analysis;
use crate::catalog::{ObjectAddress, PartitionKey, PartitionStrategy, Relation};
use crate::expressions::round_down;
use crate::findings::{FindingList, Severity};
use crate::lexer::{Token, tokenize};

pub fn check_partition_keys(analysis: &Analysis, findings: &mut FindingList) {
    for key in &analysis.catalog.partition_keys {
        let Some(table) = analysis.catalog.relations.get(&key.relation) else {
            continue;
        };
        for column in key
            .columns
            .iter()
            .map(|number| ObjectAddress::from_column(table.oid, *number))
        {
            if analysis.id_columns.get_new_type(column).is_some() {
                findings.add(
                    Severity::Blocker,
                    column,
                    "It must be widened, but PostgreSQL cannot change the type of a partition key.",
                    "Copy the rows into a partitioned table in which it is bigint. If it holds no \
                     ID, add it to exclude.",
                );
            } else if analysis.id_columns.contains(column) {
                check_bounds(analysis, table, key, column, findings);
            }
        }
    }
}

fn check_bounds(
    analysis: &Analysis,
    table: &Relation,
    key: &PartitionKey,
    column: ObjectAddress,
    findings: &mut FindingList,
) {
    let partitions = table
        .children
        .iter()
        .map(|oid| &analysis.catalog.relations[oid]);
    let bounds: Vec<_> = partitions
        .filter_map(|partition| partition.partition_bound.as_deref())
        .collect();
    let is_first_column = key.first_column == column.number;
    let (severity, reason) = match key.strategy {
        PartitionStrategy::Hash => return,
        PartitionStrategy::Range
            if is_first_column
                && bounds
                    .iter()
                    .any(|bound| contains_id(bound, analysis.next_id)) =>
        {
            return;
        }
        // A list needs a partition for each new referenced row, with or without the conversion.
        PartitionStrategy::List if is_first_column && !analysis.keys.contains_key(&column) => {
            return;
        }
        _ if !is_first_column => (
            Severity::Warning,
            "Its partition key uses an ID, and its bounds may not cover new IDs",
        ),
        _ if bounds.is_empty() => (Severity::Warning, "Its partitions must accept new IDs"),
        _ if bounds.contains(&"DEFAULT") => (
            Severity::Warning,
            "Only its default partition accepts new IDs",
        ),
        _ => (Severity::Error, "It has no partition for new IDs"),
    };
    findings.add(
        severity,
        table.get_address(),
        format!("{reason}, which are above {}.", round_down(analysis.next_id)),
        "Create partitions for them, for example FOR VALUES FROM (snowflake_min(now())) TO (MAXVALUE).",
    );
}

/// Whether the first column's range in `FOR VALUES FROM (...) TO (...)` contains `id`.
fn contains_id(bound: &str, id: i64) -> bool {
    let tokens = tokenize(bound);
    let mut limits = tokens
        .windows(2)
        .filter(|pair| pair[0].is("("))
        .map(|pair| match &pair[1] {
            limit if limit.is("minvalue") => Some(i64::MIN),
            limit if limit.is("maxvalue") => Some(i64::MAX),
            Token::Literal(number) | Token::Word(number) => number.parse().ok(),
            Token::Symbol(_) => None,
        });
    match (limits.next().flatten(), limits.next().flatten()) {
        (Some(lower), Some(upper)) => (lower..upper).contains(&id),
        _ => false,
    }
}
