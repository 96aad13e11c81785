//! Subtransactions, and the settings and the role under which code runs inside them.

use std::ffi::CString;
use std::panic::AssertUnwindSafe;

use pgrx::pg_sys::panic::CaughtError;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, PgTryBuilder};

use super::timeout::{expire_statement_timer, is_statement_timer_active};

/// Which errors of PostgreSQL a subtransaction returns. It raises all others again.
#[derive(Clone, Copy)]
pub enum CatchErrors {
    None,
    LockTimeout,
    /// All but a cancel request, `statement_timeout` and `lock_timeout`.
    AllButInterrupts,
}

impl CatchErrors {
    fn includes(self, code: PgSqlErrorCode) -> bool {
        let is_lock_timeout = code == PgSqlErrorCode::ERRCODE_LOCK_NOT_AVAILABLE;
        match self {
            Self::None => false,
            Self::LockTimeout => is_lock_timeout,
            Self::AllButInterrupts => {
                !is_lock_timeout && code != PgSqlErrorCode::ERRCODE_QUERY_CANCELED
            }
        }
    }
}

/// Runs `body` in a subtransaction, which commits only if `should_commit` accepts the result. A
/// rollback releases the locks that `body` took. A caught error is returned as its message.
pub fn run_subtransaction<T>(
    catch: CatchErrors,
    body: impl FnOnce() -> T,
    should_commit: impl FnOnce(&T) -> bool,
) -> Result<T, String> {
    let has_statement_timeout = is_statement_timer_active();
    // SAFETY: this is the call sequence of PL/pgSQL's exception blocks. The subtransaction ends on
    // every path, and the memory context and the resource owner are then restored.
    unsafe {
        let memory_context = pg_sys::CurrentMemoryContext;
        let resource_owner = pg_sys::CurrentResourceOwner;
        let end_subtransaction = move |commit: bool| {
            if commit {
                pg_sys::ReleaseCurrentSubTransaction();
            } else {
                pg_sys::RollbackAndReleaseCurrentSubTransaction();
            }
            pg_sys::CurrentMemoryContext = memory_context;
            pg_sys::CurrentResourceOwner = resource_owner;
        };
        pg_sys::BeginInternalSubTransaction(std::ptr::null());
        pg_sys::CurrentMemoryContext = memory_context;
        let run_body = AssertUnwindSafe(|| {
            let result = body();
            end_subtransaction(should_commit(&result));
            Ok(result)
        });
        let handle_error = move |error: CaughtError| {
            end_subtransaction(false);
            match &error {
                CaughtError::PostgresError(report) if catch.includes(report.sql_error_code()) => {
                    // If both timeouts expire together, PostgreSQL raises one and discards the other.
                    if has_statement_timeout && !is_statement_timer_active() {
                        expire_statement_timer();
                    }
                    Err(report.message().to_owned())
                }
                _ => error.rethrow(),
            }
        };
        PgTryBuilder::new(run_body)
            .catch_others(handle_error)
            .execute()
    }
}

/// Changes a setting until the current SQL function returns, like its `SET` clause. The function
/// must be declared with such a clause, since that makes PostgreSQL restore the settings.
pub fn set_function_setting(name: &str, value: &str) {
    let [name, value] = [name, value].map(|text| CString::new(text).expect("there is no NUL"));
    // SAFETY: both strings end in NUL, and are copied.
    unsafe {
        pg_sys::set_config_option(
            name.as_ptr(),
            value.as_ptr(),
            pg_sys::GucContext::PGC_USERSET,
            pg_sys::GucSource::PGC_S_SESSION,
            pg_sys::GucAction::GUC_ACTION_SAVE,
            true,
            0,
            false,
        );
    }
}

/// Runs `body` as `role`, in the way that `ANALYZE` runs index expressions as the table's owner:
/// the code cannot return to the caller's role, and its changes of settings are discarded.
/// `FORCE ROW LEVEL SECURITY` does not apply, so a scan sees every row.
pub fn run_as_role<T>(role: Option<u32>, body: impl FnOnce() -> T) -> T {
    let Some(role) = role.map(Oid::from_u32) else {
        return body();
    };
    let restrictions = pg_sys::SECURITY_LOCAL_USERID_CHANGE
        | pg_sys::SECURITY_RESTRICTED_OPERATION
        | pg_sys::SECURITY_NOFORCE_RLS;
    let mut caller = Oid::INVALID;
    let mut security_context = 0;
    // SAFETY: the role and the settings are restored below, or by the rollback after an error.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut caller, &mut security_context);
        assert!(
            pg_sys::has_privs_of_role(caller, role),
            "the caller lacks the privileges of role {role:?}"
        );
        pg_sys::SetUserIdAndSecContext(role, security_context | restrictions as i32);
        let nest_level = pg_sys::NewGUCNestLevel();
        let result = body();
        pg_sys::AtEOXact_GUC(false, nest_level);
        pg_sys::SetUserIdAndSecContext(caller, security_context);
        result
    }
}
