//! Checks the source code of functions and procedures. PostgreSQL records no dependencies for it,
//! so this analysis works on tokens. What it cannot decide, it reports as a warning.

mod narrowing;
mod search_path;
mod sequence_calls;
mod syntax;

use std::collections::{BTreeSet, HashMap, HashSet};

use narrowing::NarrowingScan;
use search_path::SearchPathUsage;
use sequence_calls::SequenceNames;

use crate::Analysis;
use crate::catalog::{Catalog, Relation, RelationKind, Routine};
use crate::database::Oid;
use crate::findings::{FindingList, Severity, format_list};
use crate::id_columns::format_widening;
use crate::lexer::Token;
use crate::naming::find_reference_stem;

pub struct RoutineSource<'a> {
    routine: &'a Routine,
    statements: Vec<Vec<Token>>,
    trigger_tables: Vec<&'a Relation>,
    /// The tables and views that the source names, and `trigger_tables`.
    tables: Vec<&'a Relation>,
    narrow_domain_names: &'a HashSet<&'a str>,
}

/// Returns the PL/pgSQL routines that sessions must compile again, because they use a relation
/// whose column types change.
pub fn check_routines<'a>(analysis: &Analysis<'a>, findings: &mut FindingList) -> Vec<&'a Routine> {
    let catalog = analysis.catalog;
    let sequence_names = SequenceNames::new(&analysis.sequences);
    sequence_names.check_trigger_arguments(catalog, findings);
    let narrow_domains = catalog
        .domains
        .values()
        .filter(|domain| catalog.is_narrow(domain.oid));
    let narrow_domain_names = narrow_domains
        .map(|domain| domain.raw_name.as_str())
        .collect();
    let mut trigger_tables: HashMap<Oid, Vec<&Relation>> = HashMap::new();
    for trigger in &catalog.triggers {
        trigger_tables
            .entry(trigger.routine)
            .or_default()
            .extend(catalog.relations.get(&trigger.relation));
    }
    let key_tables: HashSet<Oid> = analysis.keys.keys().map(|key| key.oid).collect();
    let changed_relations = analysis.get_changed_relations();

    let mut stale_routines = Vec::new();
    let mut search_path_usage = SearchPathUsage::default();
    for routine in &catalog.routines {
        let trigger_tables = trigger_tables.remove(&routine.oid).unwrap_or_default();
        let source = read_source(catalog, routine, trigger_tables, &narrow_domain_names);
        if !routine.is_extension_member {
            let uses_key_table = source
                .tables
                .iter()
                .any(|table| key_tables.contains(&table.oid));
            sequence_names.check_routine(&source, uses_key_table, findings);
            check_narrowing(analysis, &source, findings);
            search_path_usage.add_routine(catalog, routine, &source);
        }
        if routine.language != "plpgsql"
            || !source
                .tables
                .iter()
                .any(|table| changed_relations.contains(&table.oid))
        {
            continue;
        }
        if routine.is_owned {
            stale_routines.push(routine);
        } else {
            findings.add(
                Severity::Warning,
                source.routine.get_address(),
                "Sessions that have called it keep the old column types, and another role owns it.",
                format!(
                    "Afterwards, reconnect or have the owner run: {}",
                    format_recompilation(routine)
                ),
            );
        }
    }
    search_path_usage.report_evaluated_routines(analysis, findings);
    stale_routines
}

/// Returns a statement that changes nothing but the version of the routine's `pg_proc` row, which
/// makes PL/pgSQL compile it again in every session.
pub fn format_recompilation(routine: &Routine) -> String {
    let security = if routine.is_security_definer {
        "DEFINER"
    } else {
        "INVOKER"
    };
    format!("ALTER ROUTINE {} SECURITY {security}", routine.name)
}

fn read_source<'a>(
    catalog: &'a Catalog,
    routine: &'a Routine,
    trigger_tables: Vec<&'a Relation>,
    narrow_domain_names: &'a HashSet<&'a str>,
) -> RoutineSource<'a> {
    let statements = syntax::split_statements(&routine.source);
    let mut names = BTreeSet::new();
    for statement in &statements {
        for (index, token) in statement.iter().enumerate() {
            let schema = match &statement[..index] {
                [.., schema, dot] if dot.is(".") => schema.as_word(),
                _ => None,
            };
            names.extend(token.as_word().map(|name| (schema, name)));
        }
    }
    let named = names
        .into_iter()
        .flat_map(|(schema, name)| find_relations(catalog, routine, schema, name));
    let argument_types = routine.arguments.iter().map(|argument| argument.type_oid);
    let passed = argument_types.filter_map(|type_oid| catalog.find_relation_by_row_type(type_oid));
    let tables = named
        .chain(passed)
        .chain(trigger_tables.iter().copied())
        .collect();
    RoutineSource {
        routine,
        statements,
        trigger_tables,
        tables,
        narrow_domain_names,
    }
}

/// Returns the relations that a name in `routine` may mean. The caller's `search_path` is unknown,
/// so an unqualified name means the one in the routine's schema, or else any.
fn find_relations<'a>(
    catalog: &'a Catalog,
    routine: &Routine,
    schema: Option<&str>,
    name: &str,
) -> Vec<&'a Relation> {
    let exact = catalog.find_qualified_relation(schema.unwrap_or(&routine.raw_schema), name);
    let mut relations = match (exact, schema) {
        (None, None) => catalog.find_relations_by_name(name).collect(),
        _ => Vec::from_iter(exact),
    };
    relations.retain(|relation| relation.kind != RelationKind::Sequence);
    relations
}

fn check_narrowing(analysis: &Analysis, source: &RoutineSource, findings: &mut FindingList) {
    let columns = source.tables.iter().flat_map(|table| &table.columns);
    let id_columns = columns.filter(|column| analysis.is_id_column(column.get_address()));
    let id_names: HashSet<&str> = id_columns.map(|column| column.raw_name.as_str()).collect();
    let mut scan = NarrowingScan::run(analysis.catalog, &analysis.id_columns, source, &id_names);
    for variable in scan.variables.values() {
        let named_key = analysis.key_names.find_named_key(
            variable,
            &source.routine.raw_schema,
            &analysis.id_columns,
        );
        let has_id_name = match named_key {
            Some(key) => analysis.id_columns.contains(key.get_address()),
            None => !id_names.is_empty() && find_reference_stem(variable).is_some(),
        };
        if has_id_name || id_names.contains(variable.as_str()) {
            scan.narrow_uses.insert(variable.clone());
        }
    }
    for column in &scan.narrow_columns {
        findings.add(
            Severity::Error,
            column.get_address(),
            format!(
                "It cannot hold new IDs, and {} stores an ID in it.",
                source.routine.name
            ),
            format!(
                "Add it to include_columns, or run: {}",
                format_widening(analysis.catalog, column)
            ),
        );
    }
    let mut words = source
        .statements
        .iter()
        .flatten()
        .filter_map(Token::as_word);
    if !scan.narrow_uses.is_empty() {
        findings.add(
            Severity::Error,
            source.routine.get_address(),
            format!(
                "It holds an ID in 32 bits or fewer: {}.",
                format_list(scan.narrow_uses.iter().map(String::as_str))
            ),
            "Declare those as bigint, which also works before the conversion.",
        );
    } else if !scan.variables.is_empty() && words.any(|word| id_names.contains(word)) {
        let variables: BTreeSet<&str> = scan.variables.values().map(String::as_str).collect();
        findings.add(
            Severity::Warning,
            source.routine.get_address(),
            format!(
                "It uses an ID column, and has 32 bits or fewer for: {}.",
                format_list(variables)
            ),
            "Check that none of them receives an ID.",
        );
    }
}
