//! Entry points for SQL functions. `#[pg_extern]` adds about 20 ns to a call, which is several times
//! the cost of most functions of this extension.
//!
//! An entry point checks the number of arguments and their null flags. It cannot afford to check
//! their types, so a test compares the `Signature` of each function with its SQL declaration.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};

/// Defines functions, and exports each under the C symbol that precedes it. Databases store the
/// symbols in `pg_proc`, so a released symbol never changes.
macro_rules! sql_functions {
    ($(
        $(#[doc = $doc:literal])*
        #[symbol = $symbol:expr]
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )+) => {$(
        $(#[doc = $doc])*
        #[inline(always)]
        fn $name($($argument: $type),*) -> $result $body

        #[allow(unsafe_code, unused, reason = "a function can have no arguments")]
        const _: () = {
            use pgrx::pg_sys::{Datum, FunctionCallInfo, Pg_finfo_record};
            use $crate::pg::fmgr::{self, FunctionCall, SqlArgument, SqlResult};

            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn call_function(call_info: FunctionCallInfo) -> Datum {
                fmgr::run_guarded(|| {
                    // SAFETY: only PostgreSQL calls this symbol, with the data of the current call.
                    let call = unsafe { FunctionCall::new(call_info) };
                    let mut indexes = 0..;
                    $(
                        let index = indexes.next().unwrap();
                        // SAFETY: the signature test checks the SQL type of the argument.
                        let $argument: $type = unsafe { call.read_argument(index) };
                    )*
                    $name($($argument),*).into_result_datum(&call)
                })
            }

            #[unsafe(export_name = concat!("pg_finfo_", $symbol))]
            extern "C" fn get_calling_convention() -> &'static Pg_finfo_record {
                &Pg_finfo_record { api_version: 1 }
            }

            #[cfg(any(test, feature = "pg_test"))]
            #[unsafe(export_name = concat!("signature_of_", $symbol))]
            fn get_signature() -> fmgr::Signature {
                fmgr::Signature {
                    argument_types: vec![$(<$type as SqlArgument<'_>>::TYPE),*],
                    must_be_strict: false $(|| !<$type as SqlArgument<'_>>::IS_NULLABLE)*,
                    result_type: <$result as SqlResult>::TYPE,
                }
            }
        };
    )+};
}
pub(crate) use sql_functions;

/// A Rust type that is read from an SQL argument. It can borrow from the call, but not outlive it.
#[cfg_attr(
    not(feature = "pg_test"),
    allow(dead_code, reason = "the signature test reads the constants")
)]
pub trait SqlArgument<'call>: Sized {
    const TYPE: Oid;
    const IS_NULLABLE: bool = false;

    /// # Safety
    /// `datum` has the type [`Self::TYPE`], and stays valid for `'call`.
    unsafe fn from_argument_datum(datum: Datum) -> Self;

    fn from_null() -> Self {
        panic!("the function has a NULL argument, and must be declared STRICT")
    }
}

impl<'call, T: SqlArgument<'call>> SqlArgument<'call> for Option<T> {
    const TYPE: Oid = T::TYPE;
    const IS_NULLABLE: bool = true;

    unsafe fn from_argument_datum(datum: Datum) -> Self {
        // SAFETY: the caller's contract is the same.
        Some(unsafe { T::from_argument_datum(datum) })
    }

    fn from_null() -> Self {
        None
    }
}

/// A Rust type that is returned as an SQL value.
///
/// # Safety
/// `into_result_datum` returns a valid datum of the type [`Self::TYPE`].
#[cfg_attr(
    not(feature = "pg_test"),
    allow(dead_code, reason = "the signature test reads the constant")
)]
pub unsafe trait SqlResult {
    const TYPE: ResultType;

    fn into_result_datum(self, call: &FunctionCall) -> Datum;
}

#[derive(Debug, PartialEq)]
#[cfg_attr(
    not(feature = "pg_test"),
    allow(dead_code, reason = "the signature test reads the fields")
)]
pub enum ResultType {
    Scalar(Oid),
    /// One row whose columns have these types.
    Record(&'static [Oid]),
    /// Rows whose column types are checked at each call.
    Set,
}

pub struct FunctionCall(FunctionCallInfo);

impl FunctionCall {
    /// # Safety
    /// `call_info` is that of the current call, and the result does not outlive the call.
    #[inline(always)]
    pub unsafe fn new(call_info: FunctionCallInfo) -> Self {
        Self(call_info)
    }

    pub(super) fn as_ptr(&self) -> FunctionCallInfo {
        self.0
    }

    /// # Safety
    /// If the argument exists, it has the SQL type of `T`.
    #[inline(always)]
    pub unsafe fn read_argument<'call, T: SqlArgument<'call>>(&'call self, index: u16) -> T {
        // SAFETY: the call data has `nargs` arguments, which stay valid during the call.
        unsafe {
            assert!(
                index < (*self.0).nargs as u16,
                "the function is declared with too few arguments"
            );
            let argument = *(*self.0).args.as_ptr().add(index.into());
            if argument.isnull {
                T::from_null()
            } else {
                T::from_argument_datum(argument.value)
            }
        }
    }
}

/// Costs nothing unless `body` raises an error or panics, which the guard of pgrx then reports.
#[inline(always)]
pub fn run_guarded(body: impl FnOnce() -> Datum) -> Datum {
    #[cold]
    fn report_panic(payload: Box<dyn Any + Send>) -> Datum {
        // SAFETY: the guard exits with a long jump, and the frames from here to PostgreSQL's have
        // nothing left to drop.
        unsafe { pg_sys::panic::pgrx_extern_c_guard(|| resume_unwind(payload)) }
    }
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(datum) => datum,
        Err(payload) => report_panic(payload),
    }
}

/// What the Rust types of a function require of its SQL declaration.
#[cfg(any(test, feature = "pg_test"))]
pub struct Signature {
    pub argument_types: Vec<Oid>,
    pub must_be_strict: bool,
    pub result_type: ResultType,
}

/// Raises an error unless `sql_functions!` defines `symbol`.
#[cfg(any(test, feature = "pg_test"))]
pub fn load_signature(symbol: &str) -> Signature {
    let name = std::ffi::CString::new(format!("signature_of_{symbol}")).unwrap();
    // SAFETY: only `sql_functions!` exports symbols with this prefix, and they have this type.
    unsafe {
        let address = pg_sys::load_external_function(
            c"snowflake".as_ptr(),
            name.as_ptr(),
            true,
            std::ptr::null_mut(),
        );
        std::mem::transmute::<*mut std::ffi::c_void, fn() -> Signature>(address)()
    }
}
