//! Reports errors to PostgreSQL. The reporting functions of pgrx accept only the SQLSTATEs that
//! PostgreSQL defines.

use std::ffi::{CString, c_char, c_int};

use pgrx::pg_sys;
use snowflake_core::error::{Error, Result};

unsafe extern "C-unwind" {
    fn errstart(level: c_int, domain: *const c_char) -> bool;
    fn errcode(sqlstate: c_int) -> c_int;
    fn errmsg(format: *const c_char, ...) -> c_int;
    fn errdetail(format: *const c_char, ...) -> c_int;
    fn errhint(format: *const c_char, ...) -> c_int;
    fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
}

pub trait OrRaise<T> {
    /// Returns the value, or raises an ERROR, which ends the statement.
    fn or_raise(self) -> T;
}

impl<T> OrRaise<T> for Result<T> {
    #[inline(always)]
    fn or_raise(self) -> T {
        self.unwrap_or_else(|error| raise_error(error))
    }
}

#[cold]
#[inline(never)]
pub(super) fn raise_error(error: Error) -> ! {
    report_error(pg_sys::PGERROR, &error);
    unreachable!("an ERROR does not return")
}

pub fn log_warning(error: &Error) {
    report_error(pg_sys::WARNING, error);
}

fn report_error(level: u32, error: &Error) {
    let to_c_string = |text: &str| CString::new(text.replace('\0', " ")).expect("there is no NUL");
    let texts = [error.kind.message(), &error.detail, &error.hint];
    emit_report(level, error.kind.sqlstate(), texts.map(to_c_string));
}

/// The texts are in the server encoding. An empty DETAIL or HINT is omitted.
pub(super) fn emit_report(level: u32, sqlstate: &str, [message, detail, hint]: [CString; 3]) {
    let sqlstate = encode_sqlstate(sqlstate);
    // SAFETY: this is the call sequence of the `ereport` macro, and the strings end in NUL. The
    // closure owns nothing, so the long jump of an ERROR can leave it; the boundary converts the jump
    // to a panic, and the entry point rethrows the error unchanged.
    unsafe {
        pg_sys::ffi::pg_guard_ffi_boundary(|| {
            if errstart(level as c_int, std::ptr::null()) {
                errcode(sqlstate);
                errmsg(c"%s".as_ptr(), message.as_ptr());
                if !detail.is_empty() {
                    errdetail(c"%s".as_ptr(), detail.as_ptr());
                }
                if !hint.is_empty() {
                    errhint(c"%s".as_ptr(), hint.as_ptr());
                }
                errfinish(
                    c"ereport.rs".as_ptr(),
                    line!() as c_int,
                    c"emit_report".as_ptr(),
                );
            }
        });
    }
}

/// PostgreSQL stores six bits for each character, with the first character in the lowest bits.
fn encode_sqlstate(sqlstate: &str) -> c_int {
    sqlstate.bytes().rev().fold(0, |code, character| {
        (code << 6) | c_int::from(character - b'0')
    })
}
