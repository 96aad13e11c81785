//! Planner support: replaces a call with one of an internal variant that has the same result.

use std::ffi::CStr;

use pgrx::PgList;
use pgrx::pg_sys::{self, Datum, FuncExpr, Oid, PgNode, SupportRequestSimplify};

use super::catalog;
use super::fmgr::{FunctionCall, ResultType, SqlArgument, SqlResult};

/// The argument of a support function.
pub enum SupportRequest<'call> {
    Simplify(PlannedCall<'call>),
    Other,
}

impl<'call> SqlArgument<'call> for SupportRequest<'call> {
    const TYPE: Oid = pg_sys::INTERNALOID;

    unsafe fn from_argument_datum(datum: Datum) -> Self {
        let node = datum.cast_mut_ptr::<pg_sys::Node>();
        // SAFETY: only the planner can pass an `internal`, and it passes a node that is valid for the
        // call. The tag gives the type of the node.
        unsafe {
            let Some(request) = (*node).try_as::<SupportRequestSimplify>() else {
                return Self::Other;
            };
            Self::Simplify(PlannedCall {
                root: request.root,
                expression: &*request.fcall,
            })
        }
    }
}

/// An expression in the planner's memory context that replaces a call.
pub struct RewrittenCall(*mut FuncExpr);

// SAFETY: a support function returns a node, or a null pointer (not SQL's NULL) for no change.
unsafe impl SqlResult for Option<RewrittenCall> {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::INTERNALOID);

    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        self.map_or(Datum::null(), |rewritten| rewritten.0.into())
    }
}

/// A call that the planner allows to be replaced.
pub struct PlannedCall<'call> {
    root: *mut pg_sys::PlannerInfo,
    expression: &'call FuncExpr,
}

impl PlannedCall<'_> {
    /// Whether COPY FROM is preparing the default of a column.
    ///
    /// The absence of a query is not sufficient: ALTER TABLE ... ADD COLUMN has none either, and
    /// would evaluate a stable variant once for all rows. The memory context of COPY is current only
    /// during its initialization, and not in its triggers. The context's name is not an API, so the
    /// tests in `tests/sql/copy.rs` must run on every PostgreSQL version.
    pub fn is_copy_default(&self) -> bool {
        // SAFETY: there is always a current memory context, and it has a name.
        let context_name = unsafe { CStr::from_ptr((*pg_sys::CurrentMemoryContext).name) };
        self.root.is_null() && context_name == c"COPY"
    }

    /// Rewrites to a variant that takes one `internal`, a type that prevents calls from SQL.
    pub fn rewrite_as_stable_call(&self, variant_name: &CStr) -> Option<RewrittenCall> {
        // The executor checks only the variant's privilege. Without the rewrite it rejects the call.
        if !catalog::can_user_execute(self.expression.funcid) {
            return None;
        }
        let variant = catalog::find_extension_function(variant_name, &[pg_sys::INTERNALOID])?;
        let mut arguments = PgList::<pg_sys::Const>::new();
        // SAFETY: the type exists and has no modifier or collation, and the new node is complete
        // before it is read.
        unsafe {
            arguments.push(pg_sys::makeNullConst(pg_sys::INTERNALOID, -1, Oid::INVALID));
            let node = pg_sys::palloc(size_of::<FuncExpr>()).cast::<FuncExpr>();
            node.write(FuncExpr {
                funcid: variant,
                args: arguments.into_pg(),
                ..*self.expression
            });
            is_too_expensive_to_duplicate(node).then_some(RewrittenCall(node))
        }
    }
}

/// When the planner inlines an SQL function, it copies an argument to each of its uses, unless the
/// argument is volatile or passes this test of `inline_function()`. No cost passes the test if
/// `cpu_operator_cost` is zero.
///
/// # Safety
/// `call` is a complete expression.
unsafe fn is_too_expensive_to_duplicate(call: *mut FuncExpr) -> bool {
    let mut cost = pg_sys::QualCost::default();
    // SAFETY: the function accepts a null planner state, and only this thread writes the setting.
    unsafe {
        pg_sys::cost_qual_eval_node(&mut cost, call.cast(), std::ptr::null_mut());
        cost.startup + cost.per_tuple > 10.0 * pg_sys::cpu_operator_cost
    }
}
