//! Safe, blocking wrappers around libpq. This module has all unsafe code of the crate.

#![allow(unsafe_code, reason = "libpq is a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};

use pq_sys::{ConnStatusType, ExecStatusType, PGVerbosity, PGconn, PGresult};

/// The columns of a row, as text. NULL is empty.
pub type Row = Vec<Vec<u8>>;

/// An error of libpq or of the server.
pub struct LibpqError {
    /// In the verbose format, in which each error of a server has its SQLSTATE.
    pub message: String,
    /// Whether the server asked for a password, and libpq found none.
    pub is_password_missing: bool,
}

pub struct ConnectionOption {
    pub keyword: String,
    pub value: String,
    /// Whether libpq marks the option as one that a dialog must hide.
    pub is_hidden: bool,
}

/// Returns the options that `connection_string` sets. The error can quote any part of the string.
pub fn parse_connection_string(connection_string: &str) -> Result<Vec<ConnectionOption>, String> {
    let connection_string = to_c_string(connection_string);
    let mut message = ptr::null_mut();
    let mut parsed = Vec::new();
    // SAFETY: libpq returns either an array that ends with a null keyword, or null and a message that
    // can be null. Both are freed after their last use.
    unsafe {
        let options = pq_sys::PQconninfoParse(connection_string.as_ptr(), &mut message);
        if options.is_null() {
            let reason = copy_text(message);
            pq_sys::PQfreemem(message.cast());
            return Err(reason);
        }
        let mut option = options;
        while !(*option).keyword.is_null() {
            if !(*option).val.is_null() {
                parsed.push(ConnectionOption {
                    keyword: copy_text((*option).keyword),
                    value: copy_text((*option).val),
                    is_hidden: copy_text((*option).dispchar) == "*",
                });
            }
            option = option.add(1);
        }
        pq_sys::PQconninfoFree(options);
    }
    Ok(parsed)
}

pub struct BlockingConnection(NonNull<PGconn>);

// SAFETY: libpq allows a connection to move between threads, and the type is not `Sync`.
unsafe impl Send for BlockingConnection {}

impl BlockingConnection {
    /// `defaults` are pairs of a keyword and a value, which `connection_string` overrides.
    pub fn connect(connection_string: &str, defaults: &[(&str, &str)]) -> Result<Self, LibpqError> {
        let (keywords, values): (Vec<CString>, Vec<CString>) = defaults
            .iter()
            .chain(&[("dbname", connection_string)])
            .map(|(keyword, value)| (to_c_string(keyword), to_c_string(value)))
            .unzip();
        let (keywords, values) = (list_pointers(&keywords), list_pointers(&values));
        // SAFETY: both arrays end with a null pointer, and their strings outlive the call.
        let handle = unsafe { pq_sys::PQconnectStartParams(keywords.as_ptr(), values.as_ptr(), 1) };
        let connection = Self(NonNull::new(handle).expect("libpq has memory for a connection"));
        // Only a blocking connect applies connect_timeout to each host. PQconnectdbParams would
        // print the notices of the login and omit the SQLSTATE of a refusal, so the attempt that
        // has just started is restarted with these two settings.
        // SAFETY: the handle is valid, and the notice processor does not use its arguments.
        let is_connected = unsafe {
            pq_sys::PQsetNoticeProcessor(handle, Some(discard_notice), ptr::null_mut());
            pq_sys::PQsetErrorVerbosity(handle, PGVerbosity::PQERRORS_VERBOSE);
            if pq_sys::PQstatus(handle) != ConnStatusType::CONNECTION_BAD {
                pq_sys::PQreset(handle);
            }
            pq_sys::PQstatus(handle) == ConnStatusType::CONNECTION_OK
        };
        if is_connected {
            Ok(connection)
        } else {
            Err(connection.get_last_error())
        }
    }

    pub fn duplicate_socket(&self) -> io::Result<OwnedFd> {
        // SAFETY: the handle is valid.
        let socket = unsafe { pq_sys::PQsocket(self.0.as_ptr()) };
        if socket < 0 {
            return Err(io::ErrorKind::NotConnected.into());
        }
        // SAFETY: libpq keeps the socket open until the next call with this handle.
        unsafe { BorrowedFd::borrow_raw(socket) }.try_clone_to_owned()
    }

    /// Runs the statements of `sql` as one transaction, and returns the rows of the last.
    pub fn execute(&mut self, sql: &str) -> Result<Vec<Row>, LibpqError> {
        let sql = to_c_string(sql);
        // SAFETY: the handle and the string are valid. PQresultStatus and PQclear accept a null
        // result, and the result is freed after its last use.
        unsafe {
            let result = pq_sys::PQexec(self.0.as_ptr(), sql.as_ptr());
            let rows = match pq_sys::PQresultStatus(result) {
                ExecStatusType::PGRES_TUPLES_OK => Ok(copy_rows(result)),
                _ => Err(self.get_last_error()),
            };
            pq_sys::PQclear(result);
            rows
        }
    }

    fn get_last_error(&self) -> LibpqError {
        // SAFETY: the handle is valid, and owns the message.
        unsafe {
            LibpqError {
                message: copy_text(pq_sys::PQerrorMessage(self.0.as_ptr())),
                is_password_missing: pq_sys::PQconnectionNeedsPassword(self.0.as_ptr()) != 0,
            }
        }
    }
}

impl Drop for BlockingConnection {
    fn drop(&mut self) {
        // SAFETY: the handle is valid, and is not used again.
        unsafe { pq_sys::PQfinish(self.0.as_ptr()) };
    }
}

extern "C" fn discard_notice(_argument: *mut c_void, _message: *const c_char) {}

/// # Safety
/// `result` must be a valid result in text format.
unsafe fn copy_rows(result: *const PGresult) -> Vec<Row> {
    // SAFETY: the indexes are within the result, and PQgetvalue then returns a C string.
    unsafe {
        let copy_value = |row: c_int, column: c_int| {
            CStr::from_ptr(pq_sys::PQgetvalue(result, row, column))
                .to_bytes()
                .to_vec()
        };
        let columns = 0..pq_sys::PQnfields(result);
        (0..pq_sys::PQntuples(result))
            .map(|row| {
                columns
                    .clone()
                    .map(|column| copy_value(row, column))
                    .collect()
            })
            .collect()
    }
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn copy_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller guarantees it.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

fn to_c_string(text: &str) -> CString {
    CString::new(text).expect("settings and statements contain no NUL")
}

fn list_pointers(strings: &[CString]) -> Vec<*const c_char> {
    let pointers = strings.iter().map(|string| string.as_ptr());
    pointers.chain([ptr::null()]).collect()
}
