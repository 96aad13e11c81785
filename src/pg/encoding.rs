//! Arguments, results and messages that contain the user's identifiers. Rust strings are UTF-8,
//! and the database may have another encoding.

use std::ffi::{CStr, CString, c_char};

use pgrx::IntoDatum;
use pgrx::pg_sys::{self, Datum, Oid};
use snowflake_core::error::Error;

use super::ereport::emit_report;
use super::fmgr::SqlArgument;

const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;

pub(super) fn to_server_encoding(text: &str) -> CString {
    let text = CString::new(text).expect("text from PostgreSQL contains no NUL");
    // SAFETY: the function returns its argument or a palloc'd copy, both of which end in NUL.
    unsafe {
        CStr::from_ptr(pg_sys::pg_any_to_server(
            text.as_ptr(),
            text.count_bytes() as i32,
            UTF8,
        ))
        .to_owned()
    }
}

/// # Safety
/// `text` ends in NUL.
pub(super) unsafe fn from_server_encoding(text: *const c_char) -> String {
    // SAFETY: as in `to_server_encoding`. PostgreSQL raises an error for invalid bytes.
    unsafe {
        let length = CStr::from_ptr(text).count_bytes() as i32;
        CStr::from_ptr(pg_sys::pg_server_to_any(text, length, UTF8))
            .to_string_lossy()
            .into_owned()
    }
}

/// A `text` result.
pub struct EncodedText<'a>(pub &'a str);

impl IntoDatum for EncodedText<'_> {
    fn into_datum(self) -> Option<Datum> {
        let text = to_server_encoding(self.0);
        // SAFETY: the string ends in NUL, and is copied.
        Some(unsafe { pg_sys::cstring_to_text(text.as_ptr()) }.into())
    }

    fn type_oid() -> Oid {
        pg_sys::TEXTOID
    }
}

/// A `name` argument.
pub struct Identifier(pub String);

impl SqlArgument<'_> for Identifier {
    const TYPE: Oid = pg_sys::NAMEOID;

    unsafe fn from_argument_datum(datum: Datum) -> Self {
        // SAFETY: a `name` is passed by reference, and ends in NUL.
        Self(unsafe { from_server_encoding(datum.cast_mut_ptr()) })
    }
}

/// A failed allocation in Rust aborts the server, so larger arrays are not read.
pub const MAX_ARRAY_BYTES: usize = 1_000_000;
/// A NULL element takes only one bit of an array.
pub const MAX_ARRAY_LENGTH: i32 = 10_000;

/// An array argument of the type with the OID `ARRAY_TYPE`, with its elements as text. It is `None`
/// if the array exceeds [`MAX_ARRAY_BYTES`] or [`MAX_ARRAY_LENGTH`].
pub struct StringArray<const ARRAY_TYPE: u32>(pub Option<Vec<Option<String>>>);

pub type NameArray = StringArray<{ pg_sys::NAMEARRAYOID.to_u32() }>;
pub type TextArray = StringArray<{ pg_sys::TEXTARRAYOID.to_u32() }>;

impl<const ARRAY_TYPE: u32> SqlArgument<'_> for StringArray<ARRAY_TYPE> {
    const TYPE: Oid = Oid::from_u32(ARRAY_TYPE);

    unsafe fn from_argument_datum(datum: Datum) -> Self {
        let mut elements = Vec::new();
        // SAFETY: the datum is an array, and each element is passed to its type's output function.
        unsafe {
            if pg_sys::toast_raw_datum_size(datum) > MAX_ARRAY_BYTES {
                return Self(None);
            }
            let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
            // The lengths of the dimensions follow the header.
            if pg_sys::ArrayGetNItems((*array).ndim, array.add(1).cast()) > MAX_ARRAY_LENGTH {
                return Self(None);
            }
            let mut output_function = Oid::INVALID;
            pg_sys::getTypeOutputInfo((*array).elemtype, &mut output_function, &mut false);
            let iterator = pg_sys::array_create_iterator(array, 0, std::ptr::null_mut());
            let mut element = Datum::null();
            let mut is_null = false;
            while pg_sys::array_iterate(iterator, &mut element, &mut is_null) {
                let read_text = || {
                    from_server_encoding(pg_sys::OidOutputFunctionCall(output_function, element))
                };
                elements.push((!is_null).then(read_text));
            }
        }
        Self(Some(elements))
    }
}

pub fn raise_encoded_error(error: &Error) -> ! {
    let texts = [error.kind.message(), &error.detail, &error.hint];
    emit_report(
        pg_sys::PGERROR,
        error.kind.sqlstate(),
        texts.map(to_server_encoding),
    );
    unreachable!("an ERROR does not return")
}

pub fn send_warning(message: &str, hint: &str) {
    emit_report(
        pg_sys::WARNING,
        "01000",
        [message, "", hint].map(to_server_encoding),
    );
}

pub fn send_notice(message: &str) {
    emit_report(
        pg_sys::NOTICE,
        "00000",
        [message, "", ""].map(to_server_encoding),
    );
}
