//! Plans the conversion of serial and identity keys to snowflake IDs. It reads the catalog through
//! [`Database`], changes nothing, and yields findings, the relations to lock, and statements.
//!
//! | Step | Modules |
//! |---|---|
//! | Read the catalog and the arguments | `catalog`, `request` |
//! | Find the keys and their sequences | `keys`, `new_keys`, `sequences` |
//! | Find the columns that hold IDs | `id_columns`, `references`, `naming` |
//! | Find what must be created again | `dependents`, `definitions` |
//! | Report what would break | `expressions`, `routines`, `checks`, `findings` |
//! | Write the plan | `statements`, `roles`, `locks` |

mod analysis;
mod catalog;
mod checks;
mod database;
mod definitions;
mod dependents;
mod expressions;
mod findings;
mod graph;
mod id_columns;
mod keys;
mod lexer;
mod locks;
mod naming;
mod new_keys;
mod references;
mod request;
mod roles;
mod routines;
mod sequences;
mod statements;

use analysis::Analysis;
use catalog::Catalog;
pub use database::{Database, Oid};
use findings::FindingList;
pub use findings::{Finding, Severity};
pub use locks::RelationLock;
pub use new_keys::build_new_keys_request;
use request::Selection;
pub use request::{ConversionRequest, DatabaseOptions};
pub use statements::Statement;

/// The settings under which a plan is made and executed. With them, PostgreSQL parses a definition
/// that it has printed to the same object.
pub const SESSION_SETTINGS: [(&str, &str); 13] = [
    ("array_nulls", "on"),
    ("check_function_bodies", "off"),
    ("DateStyle", "ISO"),
    ("default_tablespace", ""),
    ("extra_float_digits", "3"),
    ("IntervalStyle", "postgres"),
    // Compiling a catalog query takes longer than running it.
    ("jit", "off"),
    ("quote_all_identifiers", "off"),
    ("row_security", "on"),
    // A plan can add a primary key again, also that of an excluded key.
    ("snowflake.convert_new_tables", "off"),
    ("standard_conforming_strings", "on"),
    ("transform_null_equals", "off"),
    ("xmloption", "content"),
];

pub struct ConversionPlan {
    /// Errors come first. The statements must not run if there is one.
    pub findings: Vec<Finding>,
    /// The relations to lock in ACCESS EXCLUSIVE mode before the first statement.
    pub locks: Vec<RelationLock>,
    pub statements: Vec<Statement>,
}

pub fn plan_conversion(database: &dyn Database, request: &ConversionRequest) -> ConversionPlan {
    let mut findings = FindingList::default();
    let catalog = Catalog::read(database, request.list_scope_tables());
    let selection = Selection::resolve(&catalog, request, &mut findings);
    let analysis = Analysis::run(database, &catalog, &selection, &mut findings);

    checks::run_checks(database, &analysis, &mut findings);
    let stale_routines = routines::check_routines(&analysis, &mut findings);
    let statements = statements::build_statements(&analysis, &stale_routines, &mut findings);
    let locks = locks::list_locks(&analysis);
    locks::check_lock_capacity(&analysis, &locks, &mut findings);

    let ignore = match request {
        ConversionRequest::Database(options) => options.ignore.as_slice(),
        ConversionRequest::Key { .. } | ConversionRequest::NewKeys(_) => &[],
    };
    ConversionPlan {
        findings: findings.finish(database, ignore),
        locks,
        statements,
    }
}
