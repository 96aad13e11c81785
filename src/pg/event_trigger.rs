//! Event trigger functions, and the facts that they need about the statement and the session.

use std::ffi::CStr;

use pgrx::PgList;
use pgrx::pg_sys::{self, AlterTableCmd, AlterTableType, Datum, Node, PgNode};

use super::fmgr::{FunctionCall, ResultType, SqlResult};
use super::server;

/// The result of an SQL function that returns `event_trigger`: the function that handles the event.
pub struct EventTriggerHandler(pub fn(DdlStatement));

/// The top-level statement for which an event trigger has fired.
pub struct DdlStatement {
    /// Whether it is `ALTER TABLE` with `ADD PRIMARY KEY`.
    pub adds_primary_key: bool,
}

// SAFETY: PostgreSQL ignores the result of an event trigger function.
unsafe impl SqlResult for EventTriggerHandler {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::EVENT_TRIGGEROID);

    fn into_result_datum(self, call: &FunctionCall) -> Datum {
        // SAFETY: the context is NULL or a node that stays valid during the call.
        let context = unsafe { (*call.as_ptr()).context.as_ref() };
        let Some(event) = context.and_then(Node::try_as::<pg_sys::EventTriggerData>) else {
            pgrx::ereport!(
                ERROR,
                pgrx::PgSqlErrorCode::ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED,
                "this function can only be called as an event trigger"
            );
        };
        // SAFETY: the parse tree of an event is NULL or a valid node.
        let statement = unsafe { event.parsetree.as_ref() };
        self.0(DdlStatement {
            adds_primary_key: statement.is_some_and(has_primary_key_command),
        });
        Datum::null()
    }
}

fn has_primary_key_command(statement: &Node) -> bool {
    let Some(statement) = statement.try_as::<pg_sys::AlterTableStmt>() else {
        return false;
    };
    // SAFETY: the list has `AlterTableCmd` nodes, and that of `ADD CONSTRAINT` has a `Constraint`.
    unsafe {
        let commands = PgList::<AlterTableCmd>::from_pg(statement.cmds);
        commands.iter_ptr().any(|command| {
            (*command).subtype == AlterTableType::AT_AddConstraint
                && (*(*command).def.cast::<pg_sys::Constraint>()).contype
                    == pg_sys::ConstrType::CONSTR_PRIMARY
        })
    }
}

/// Whether the statement belongs to a dump, to `pg_upgrade` or to the script of an extension.
pub fn is_predefined_statement() -> bool {
    // SAFETY: only this thread writes the variables, and the search path is never NULL.
    let (is_extension_script, has_row_security, search_path) = unsafe {
        (
            pg_sys::creating_extension,
            pg_sys::row_security,
            CStr::from_ptr(pg_sys::namespace_search_path),
        )
    };
    // Migration tools also turn off check_function_bodies. A dump has at least one of the others.
    let is_restore = server::is_restoring_dump() && (search_path.is_empty() || !has_row_security);
    is_restore || is_extension_script || server::is_binary_upgrade()
}

/// Runs `body`, and then restores the settings that it has changed with `set_function_setting`.
pub fn run_with_local_settings(body: impl FnOnce()) {
    // SAFETY: the nesting level is closed below, or by the rollback after an error.
    unsafe {
        let nest_level = pg_sys::NewGUCNestLevel();
        body();
        pg_sys::AtEOXact_GUC(true, nest_level);
    }
}
