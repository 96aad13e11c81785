//! Checks that the caller may change every object in the plan.

use std::collections::{BTreeSet, HashSet};

use crate::Analysis;
use crate::catalog::{ObjectAddress, Relation};
use crate::dependents::Rebuild;
use crate::expressions::has_checked_literal;
use crate::findings::{FindingList, Severity};

pub fn check_ownership(relation: &Relation, findings: &mut FindingList) {
    if !relation.is_owned {
        report_other_owner(relation.get_address(), &relation.owner_name, findings);
    }
}

fn report_other_owner(object: ObjectAddress, owner_name: &str, findings: &mut FindingList) {
    findings.add(
        Severity::Blocker,
        object,
        format!("It must be changed, but it belongs to {owner_name}."),
        format!("Convert as a role with the privileges of {owner_name} and USAGE on the schema."),
    );
}

pub fn check_privileges(analysis: &Analysis, findings: &mut FindingList) {
    let catalog = analysis.catalog;
    let mut relations: BTreeSet<_> = analysis.get_changed_relations().into_iter().collect();
    relations.extend(
        analysis
            .iter_unconverted_keys()
            .map(|key| key.column.relation),
    );
    let mut untrusted_objects = HashSet::new();
    for object in analysis
        .objects
        .iter()
        .filter(|object| !object.address.is_column())
    {
        let definition = &object.definition;
        relations.extend(definition.relation);
        let relation = definition
            .relation
            .and_then(|oid| catalog.relations.get(&oid));
        if !definition.is_owned
            && relation.is_none_or(|relation| relation.owner != definition.owner)
        {
            report_other_owner(object.address, &definition.owner_name, findings);
        }
        if object.rebuild == Rebuild::Implicit || !definition.is_owned {
            continue;
        }
        for grant in definition.missing_grants.iter().flatten() {
            let reason = "A privilege that is needed to create it again is missing.";
            findings.add(
                Severity::Blocker,
                object.address,
                reason,
                format!("Run: {grant}"),
            );
        }
        if !definition.is_owner_trusted {
            untrusted_objects.insert(object.address);
        }
    }
    for relation in relations
        .iter()
        .filter_map(|oid| catalog.relations.get(oid))
    {
        check_ownership(relation, findings);
    }
    for expression in &catalog.expressions {
        let object = catalog.get_owning_object(expression.object);
        if untrusted_objects.contains(&object)
            && has_checked_literal(expression, &catalog.environment.container_types)
        {
            findings.add(
                Severity::Error,
                object,
                "It has a literal of a user-defined array, row or range type. Parsing that may run \
                 a domain's constraints, which its owner chose, with the caller's privileges.",
                "Convert as its owner, or check the type and add the object to ignore.",
            );
        }
    }
}
