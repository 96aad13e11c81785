//! The support functions, which decide when the planner rewrites a call.

use crate::pg::fmgr::sql_functions;
use crate::pg::planner::{RewrittenCall, SupportRequest};
use crate::shared::state::attach_shared_state;

sql_functions! {
    /// COPY inserts in batches only if no default is volatile, because a volatile default could
    /// read the table. `snowflake_next()` does not.
    #[symbol = "next_support_wrapper"]
    fn rewrite_next_call(request: SupportRequest<'_>) -> Option<RewrittenCall> {
        // Before a parallel plan starts, its leader must attach and the worker must have a slot.
        attach_shared_state().worker.launch_unless_running();
        match request {
            SupportRequest::Simplify(call) if call.is_copy_default() => {
                call.rewrite_as_stable_call(c"snowflake_internal_next_in_copy")
            }
            _ => None,
        }
    }

    /// Only the objects of release 0.1.0 call this function.
    #[symbol = "decode_support_wrapper"]
    fn keep_decode_call(_request: SupportRequest<'_>) -> Option<RewrittenCall> {
        None
    }
}
