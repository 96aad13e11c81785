//! Calls a function when a transaction ends, or when the session discards its state.

use std::ffi::{c_char, c_void};

use once_cell::sync::OnceCell;
use pgrx::pg_sys::{self, DiscardMode, PgNode, PlannedStmt};

/// Calls `callback` at least once at each commit, abort or PREPARE TRANSACTION, also in a parallel
/// worker. It must not panic or raise an error, because the transaction can be committed already.
pub fn register_transaction_end_callback(callback: fn()) {
    extern "C-unwind" fn run_callback(_event: pg_sys::XactEvent::Type, argument: *mut c_void) {
        // SAFETY: the argument is the function pointer that was registered below.
        let callback = unsafe { std::mem::transmute::<*mut c_void, fn()>(argument) };
        callback();
    }
    // SAFETY: the library is never unloaded, so both functions stay valid.
    unsafe { pg_sys::RegisterXactCallback(Some(run_callback), callback as *mut c_void) };
}

struct DiscardHook {
    callback: fn(),
    previous_hook: pg_sys::ProcessUtility_hook_type,
}

static DISCARD_HOOK: OnceCell<DiscardHook> = OnceCell::new();

/// Calls `callback` after each DISCARD ALL and DISCARD SEQUENCES. It must not panic.
pub fn register_discard_callback(callback: fn()) {
    DISCARD_HOOK.get_or_init(|| DiscardHook {
        callback,
        // SAFETY: only this thread uses the variable, and our hook calls the previous hook.
        previous_hook: unsafe {
            (&raw mut pg_sys::ProcessUtility_hook).replace(Some(process_utility))
        },
    });
}

/// Every utility statement of the server passes through this function. It has no guard and owns
/// nothing, so the long jump of an error crosses it unchanged.
#[allow(
    clippy::too_many_arguments,
    reason = "PostgreSQL defines the signature"
)]
unsafe extern "C-unwind" fn process_utility(
    statement: *mut PlannedStmt,
    query_text: *const c_char,
    is_read_only_tree: bool,
    context: pg_sys::ProcessUtilityContext::Type,
    parameters: pg_sys::ParamListInfo,
    environment: *mut pg_sys::QueryEnvironment,
    destination: *mut pg_sys::DestReceiver,
    completion: *mut pg_sys::QueryCompletion,
) {
    unsafe extern "C-unwind" {
        // Declared here to bypass the guard of `pg_sys`.
        fn standard_ProcessUtility(
            statement: *mut PlannedStmt,
            query_text: *const c_char,
            is_read_only_tree: bool,
            context: pg_sys::ProcessUtilityContext::Type,
            parameters: pg_sys::ParamListInfo,
            environment: *mut pg_sys::QueryEnvironment,
            destination: *mut pg_sys::DestReceiver,
            completion: *mut pg_sys::QueryCompletion,
        );
    }
    let hook = DISCARD_HOOK.wait();
    // SAFETY: the arguments are PostgreSQL's, and the tag gives the type of the node. The node is
    // read first, because DISCARD ALL can free it.
    unsafe {
        let node = (*statement).utilityStmt;
        let discards_sequences = (*node)
            .try_as::<pg_sys::DiscardStmt>()
            .is_some_and(|discard| {
                matches!(
                    discard.target,
                    DiscardMode::DISCARD_ALL | DiscardMode::DISCARD_SEQUENCES
                )
            });
        hook.previous_hook.unwrap_or(standard_ProcessUtility)(
            statement,
            query_text,
            is_read_only_tree,
            context,
            parameters,
            environment,
            destination,
            completion,
        );
        if discards_sequences {
            (hook.callback)();
        }
    }
}
