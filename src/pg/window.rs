//! Window functions. PostgreSQL passes NULL for their arguments, and provides the values through
//! the window object.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use pgrx::pg_sys::{self, Datum};

use super::fmgr::{FunctionCall, ResultType, SqlArgument, SqlResult};

unsafe extern "C-unwind" {
    fn WinGetPartitionLocalMemory(window: *mut c_void, size: usize) -> *mut c_void;
    fn WinGetFuncArgCurrent(window: *mut c_void, index: i32, is_null: *mut bool) -> Datum;
}

/// The result of an SQL function that is declared `WINDOW`, with the argument types `A` and `B`.
/// It computes a row's `bigint` from the row's arguments and the state of the window partition. A
/// NULL argument gives NULL.
pub struct WindowFunction<State, A, B>(pub fn(&mut Option<State>, A, B) -> i64);

/// Valid when zeroed.
struct PartitionMemory<State> {
    is_initialized: bool,
    state: MaybeUninit<Option<State>>,
}

// SAFETY: a `bigint` is passed by value.
unsafe impl<State: Copy, A, B> SqlResult for WindowFunction<State, A, B>
where
    A: for<'call> SqlArgument<'call>,
    B: for<'call> SqlArgument<'call>,
{
    const TYPE: ResultType = ResultType::Scalar(pg_sys::INT8OID);

    fn into_result_datum(self, call: &FunctionCall) -> Datum {
        const { assert!(align_of::<PartitionMemory<State>>() <= 8) };
        // SAFETY: the context is checked to be a window object. PostgreSQL zeroes the memory for
        // each partition, and aligns it to 8. The arguments have the declared types.
        unsafe {
            let context = (*call.as_ptr()).context;
            let is_window = context
                .as_ref()
                .is_some_and(|node| node.type_ == pg_sys::NodeTag::T_WindowObjectData);
            assert!(is_window, "the function must be declared WINDOW");
            let read_argument = |index| {
                let mut is_null = false;
                let datum = pg_sys::ffi::pg_guard_ffi_boundary(|| {
                    WinGetFuncArgCurrent(context.cast(), index, &mut is_null)
                });
                (!is_null).then_some(datum)
            };
            let (Some(first), Some(second)) = (read_argument(0), read_argument(1)) else {
                (*call.as_ptr()).isnull = true;
                return Datum::null();
            };
            let size = size_of::<PartitionMemory<State>>();
            let memory = pg_sys::ffi::pg_guard_ffi_boundary(|| {
                WinGetPartitionLocalMemory(context.cast(), size)
            });
            let memory = &mut *memory.cast::<PartitionMemory<State>>();
            if !std::mem::replace(&mut memory.is_initialized, true) {
                memory.state.write(None);
            }
            let state = memory.state.assume_init_mut();
            self.0(
                state,
                A::from_argument_datum(first),
                B::from_argument_datum(second),
            )
            .into()
        }
    }
}
