//! The checks that yield findings and no statements. Each file covers one topic.

mod columns;
pub mod frameworks;
mod indexes;
mod keys;
mod partitions;
pub mod privileges;
mod rebuilds;
mod replication;

pub use keys::{generate_next_id, read_least_current_id};

use crate::Analysis;
use crate::database::Database;
use crate::findings::{FindingList, Severity};

pub fn run_checks(database: &dyn Database, analysis: &Analysis, findings: &mut FindingList) {
    columns::check_widened_columns(analysis, findings);
    frameworks::check_frameworks(analysis, findings);
    indexes::check_operator_classes(analysis, findings);
    keys::check_keys(database, analysis, findings);
    partitions::check_partition_keys(analysis, findings);
    privileges::check_privileges(analysis, findings);
    rebuilds::check_rebuilds(analysis, findings);
    replication::check_publications(analysis, findings);
    // The planner and ALTER TABLE read with the latest snapshot, but a refresh does not.
    if !analysis.catalog.environment.is_read_committed
        && analysis.iter_refreshed_views().next().is_some()
    {
        findings.add(
            Severity::Blocker,
            "transaction_isolation",
            "The transaction's snapshot would hide the latest rows from the refresh of a materialized view.",
            "Convert in a transaction that starts with BEGIN ISOLATION LEVEL READ COMMITTED.",
        );
    }
}
