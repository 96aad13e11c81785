//! Converts arguments and results. Results are built in place, because the general conversions of
//! pgrx cost several times as much as the functions that return them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;

use once_cell::sync::OnceCell;
use pgrx::IntoDatum;
use pgrx::pg_sys::{self, Datum, Oid};
use snowflake_core::error::{Error, Result};
use snowflake_core::layout::IdFields;

use super::clock::Timestamp;
use super::fmgr::{FunctionCall, ResultType, SqlArgument, SqlResult};

macro_rules! impl_integer_conversions {
    ($($type:ty => $oid:expr),+) => {$(
        impl SqlArgument<'_> for $type {
            const TYPE: Oid = $oid;

            #[inline(always)]
            unsafe fn from_argument_datum(datum: Datum) -> Self {
                datum.value() as Self
            }
        }

        // SAFETY: the type is passed by value, and every value is valid.
        unsafe impl SqlResult for $type {
            const TYPE: ResultType = ResultType::Scalar($oid);

            #[inline(always)]
            fn into_result_datum(self, _call: &FunctionCall) -> Datum {
                self.into()
            }
        }
    )+};
}
impl_integer_conversions!(i32 => pg_sys::INT4OID, i64 => pg_sys::INT8OID);

impl SqlArgument<'_> for bool {
    const TYPE: Oid = pg_sys::BOOLOID;

    unsafe fn from_argument_datum(datum: Datum) -> Self {
        datum.value() != 0
    }
}

/// A `regclass`.
pub struct RelationOid(pub u32);

impl SqlArgument<'_> for RelationOid {
    const TYPE: Oid = pg_sys::REGCLASSOID;

    unsafe fn from_argument_datum(datum: Datum) -> Self {
        Self(datum.value() as u32)
    }
}

impl SqlArgument<'_> for Timestamp {
    const TYPE: Oid = pg_sys::TIMESTAMPTZOID;

    #[inline(always)]
    unsafe fn from_argument_datum(datum: Datum) -> Self {
        Self(datum.value() as pg_sys::TimestampTz)
    }
}

// SAFETY: the type is passed by value.
unsafe impl SqlResult for Timestamp {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::TIMESTAMPTZOID);

    #[inline(always)]
    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        self.0.into()
    }
}

impl IntoDatum for Timestamp {
    fn into_datum(self) -> Option<Datum> {
        Some(self.0.into())
    }

    fn type_oid() -> Oid {
        pg_sys::TIMESTAMPTZOID
    }
}

/// A `text` argument, which can be read only with a limit on its length. A failed allocation in
/// Rust aborts the server, and a compressed value can be 100 times its stored size.
pub struct TextArgument<'call>(*mut pg_sys::varlena, PhantomData<&'call [u8]>);

impl<'call> TextArgument<'call> {
    /// Returns the bytes in the server encoding. If there are more than `max_length`, it does not
    /// detoast them, and passes their number to `build_error`.
    #[inline(always)]
    pub fn read_bytes(
        self,
        max_length: usize,
        build_error: impl FnOnce(usize) -> Error,
    ) -> Result<&'call [u8]> {
        let mut text = self.0;
        // SAFETY: the datum is a varlena, which contains its bytes unless it is compressed or
        // external. A detoasted copy is in the memory context of the call.
        let bytes = unsafe {
            if pg_sys::VARATT_IS_1B_E!(text) || pg_sys::VARATT_IS_4B_C!(text) {
                let length = pg_sys::toast_raw_datum_size(text.into()) - pg_sys::VARHDRSZ as usize;
                if length > max_length {
                    return Err(build_error(length));
                }
                text = pg_sys::pg_detoast_datum_packed(text);
            }
            pgrx::varlena_to_byte_slice(text)
        };
        if bytes.len() > max_length {
            return Err(build_error(bytes.len()));
        }
        Ok(bytes)
    }
}

impl<'call> SqlArgument<'call> for TextArgument<'call> {
    const TYPE: Oid = pg_sys::TEXTOID;

    #[inline(always)]
    unsafe fn from_argument_datum(datum: Datum) -> Self {
        Self(datum.cast_mut_ptr(), PhantomData)
    }
}

impl SqlArgument<'_> for f64 {
    const TYPE: Oid = pg_sys::FLOAT8OID;

    #[inline(always)]
    unsafe fn from_argument_datum(datum: Datum) -> Self {
        Self::from_bits(datum.value() as u64)
    }
}

// SAFETY: pgrx copies the string into a `text`.
unsafe impl SqlResult for String {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::TEXTOID);

    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        self.into_datum().expect("a string is not NULL")
    }
}

// SAFETY: PostgreSQL does not read a `void`.
unsafe impl SqlResult for () {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::VOIDOID);

    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        Datum::null()
    }
}

/// A `text` of ASCII characters.
pub struct AsciiText<const LENGTH: usize>(pub [u8; LENGTH]);

// SAFETY: the datum is a varlena header followed by the characters.
unsafe impl<const LENGTH: usize> SqlResult for AsciiText<LENGTH> {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::TEXTOID);

    #[inline(always)]
    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        #[repr(C)]
        struct Varlena<const LENGTH: usize> {
            header: u32,
            characters: [u8; LENGTH],
        }
        let text = allocate_value(Varlena {
            header: 0,
            characters: self.0,
        });
        // SAFETY: the allocation starts with an aligned four-byte header.
        unsafe {
            pg_sys::SET_VARSIZE_4B!(
                text.cast::<pg_sys::varlena>(),
                pg_sys::VARHDRSZ + LENGTH as i32
            )
            .get()
        };
        text.into()
    }
}

/// A `bigint[]` with one dimension and no NULL.
pub struct BigintArray(Datum);

impl BigintArray {
    /// `fill` sets the elements.
    pub fn new(length: u32, fill: impl FnOnce(&mut [i64])) -> Self {
        #[repr(C)]
        struct ArrayHeader {
            array: pg_sys::ArrayType,
            length: u32,
            lower_bound: i32,
        }
        // SAFETY: such an array is this 24-byte header followed by the elements, for which the
        // allocation has zeroed space. palloc rejects a size that does not fit in an i32.
        unsafe {
            if length == 0 {
                return Self(pg_sys::construct_empty_array(pg_sys::INT8OID).into());
            }
            let size = size_of::<ArrayHeader>() + size_of::<i64>() * length as usize;
            let header = pg_sys::palloc0(size).cast::<ArrayHeader>();
            let array = pg_sys::ArrayType {
                ndim: 1,
                elemtype: pg_sys::INT8OID,
                ..Default::default()
            };
            header.write(ArrayHeader {
                array,
                length,
                lower_bound: 1,
            });
            pg_sys::SET_VARSIZE_4B!(header.cast::<pg_sys::varlena>(), size as i32).get();
            fill(std::slice::from_raw_parts_mut(
                header.add(1).cast(),
                length as usize,
            ));
            Self(header.into())
        }
    }
}

// SAFETY: `new` builds a valid array.
unsafe impl SqlResult for BigintArray {
    const TYPE: ResultType = ResultType::Scalar(pg_sys::INT8ARRAYOID);

    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        self.0
    }
}

/// The row that `snowflake_decode()` returns. It has no NULL and no column of variable size, so
/// every such row has the same header.
#[repr(C)]
struct DecodedRow {
    header: RowHeader,
    created_at: pg_sys::TimestampTz,
    datacenter_id: u32,
    worker_id: u32,
    sequence: u32,
}

type RowHeader = [u64; 3];

const DECODED_COLUMN_TYPES: [Oid; 4] = [
    pg_sys::TIMESTAMPTZOID,
    pg_sys::INT4OID,
    pg_sys::INT4OID,
    pg_sys::INT4OID,
];

// SAFETY: `build_decoded_row_header` checks that `DecodedRow` has the layout of PostgreSQL's row.
unsafe impl SqlResult for IdFields {
    const TYPE: ResultType = ResultType::Record(&DECODED_COLUMN_TYPES);

    #[inline(always)]
    fn into_result_datum(self, _call: &FunctionCall) -> Datum {
        static HEADER: OnceCell<RowHeader> = OnceCell::new();
        let row = DecodedRow {
            header: *HEADER.get_or_init(build_decoded_row_header),
            created_at: Timestamp::from_unix_ms(self.time).0,
            datacenter_id: self.slot.datacenter_id,
            worker_id: self.slot.worker_id,
            sequence: self.sequence,
        };
        allocate_value(row).into()
    }
}

#[cold]
fn build_decoded_row_header() -> RowHeader {
    let column_names = [c"created_at", c"datacenter_id", c"worker_id", c"sequence"];
    let mut values = [1, 2, 3, 4].map(Datum::from);
    let mut nulls = [false; 4];
    // SAFETY: the arrays have an element for each column, and all four types are passed by value.
    // The type number of a blessed descriptor, which the header contains, is valid for the session.
    // The fields are read only after the length is checked.
    unsafe {
        let descriptor = pg_sys::CreateTemplateTupleDesc(column_names.len() as i32);
        for (number, (name, type_oid)) in (1..).zip(column_names.iter().zip(DECODED_COLUMN_TYPES)) {
            pg_sys::TupleDescInitEntry(descriptor, number, name.as_ptr(), type_oid, -1, 0);
        }
        let descriptor = pg_sys::BlessTupleDesc(descriptor);
        let tuple = pg_sys::heap_form_tuple(descriptor, values.as_mut_ptr(), nulls.as_mut_ptr());
        assert_eq!(
            (*tuple).t_len as usize,
            offset_of!(DecodedRow, sequence) + size_of::<u32>()
        );
        let row = (*tuple).t_data.cast::<DecodedRow>();
        let fields = (
            (*row).created_at,
            (*row).datacenter_id,
            (*row).worker_id,
            (*row).sequence,
        );
        assert_eq!(fields, (1, 2, 3, 4));
        (*row).header
    }
}

/// Moves `value` into the current memory context.
#[inline(always)]
fn allocate_value<T>(value: T) -> *mut T {
    const { assert!(align_of::<T>() <= 8) };
    unsafe extern "C" {
        // Declared here to bypass the guard of `pg_sys`, which costs more than the call.
        fn palloc_extended(size: usize, flags: u32) -> *mut c_void;
    }
    // SAFETY: both functions return the requested bytes, aligned to 8. When memory is exhausted, the
    // first returns null without raising an error, and the second raises it under the guard.
    unsafe {
        let mut pointer = palloc_extended(size_of::<T>(), pg_sys::MCXT_ALLOC_NO_OOM);
        if pointer.is_null() {
            pointer = pg_sys::palloc(size_of::<T>());
        }
        pointer.cast::<T>().write(value);
        pointer.cast()
    }
}
