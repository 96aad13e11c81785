//! What the planner reports: an object, the reason, and the fix.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use crate::catalog::{ObjectAddress, format_requested_objects};
use crate::database::Database;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// An error that `ignore` cannot override, because the conversion would fail or lose data.
    Blocker,
    Error,
    Warning,
}

impl Severity {
    pub fn is_error(self) -> bool {
        self != Self::Warning
    }

    pub fn get_label(self) -> &'static str {
        if self.is_error() { "error" } else { "warning" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub severity: Severity,
    pub object: String,
    pub reason: String,
    pub fix: String,
}

pub enum FindingSubject {
    Object(ObjectAddress),
    Text(String),
}

impl From<ObjectAddress> for FindingSubject {
    fn from(address: ObjectAddress) -> Self {
        Self::Object(address)
    }
}

impl From<&str> for FindingSubject {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// Collects findings. The names of their objects are read in one query at the end.
#[derive(Default)]
pub struct FindingList(Vec<(FindingSubject, Finding)>);

impl FindingList {
    pub fn add(
        &mut self,
        severity: Severity,
        subject: impl Into<FindingSubject>,
        reason: impl Into<String>,
        fix: impl Into<String>,
    ) {
        let finding = Finding {
            severity,
            object: String::new(),
            reason: reason.into(),
            fix: fix.into(),
        };
        self.0.push((subject.into(), finding));
    }

    /// Returns the findings, errors first, without the errors about the objects in `ignore`.
    pub fn finish(self, database: &dyn Database, ignore: &[String]) -> Vec<Finding> {
        let addresses = self.0.iter().filter_map(|(subject, _)| match subject {
            FindingSubject::Object(address) => Some(*address),
            FindingSubject::Text(_) => None,
        });
        let names = read_object_names(database, addresses.collect());
        let ignored: HashSet<&str> = ignore.iter().map(|object| object.trim()).collect();
        let mut findings = Vec::new();
        for (subject, mut finding) in self.0 {
            finding.object = match subject {
                FindingSubject::Object(address) => names[&address].clone(),
                FindingSubject::Text(text) => text,
            };
            match (finding.severity, ignored.contains(finding.object.as_str())) {
                (Severity::Error, true) => continue,
                (Severity::Blocker, true) => finding.reason += " This error cannot be ignored.",
                _ => {}
            }
            findings.push(finding);
        }
        findings.sort();
        findings.dedup();
        findings
    }
}

fn read_object_names(
    database: &dyn Database,
    addresses: HashSet<ObjectAddress>,
) -> HashMap<ObjectAddress, String> {
    #[derive(Deserialize)]
    struct NameRow {
        object: ObjectAddress,
        name: String,
    }
    let requested = format_requested_objects(addresses);
    let rows: Vec<NameRow> = database.read_rows(&format!(
        "{requested} {}",
        include_str!("catalog/object_names.sql")
    ));
    rows.into_iter().map(|row| (row.object, row.name)).collect()
}

/// Joins the first few of `names` for a message.
pub fn format_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_NAME_COUNT: usize = 5;
    let names: Vec<&str> = names.into_iter().collect();
    match names.split_at_checked(MAX_NAME_COUNT) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
