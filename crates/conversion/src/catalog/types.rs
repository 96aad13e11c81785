//! The built-in data types that the planner distinguishes, by their OIDs in `pg_type.dat`.

use crate::database::Oid;

pub const INT2: Oid = 21;
pub const INT4: Oid = 23;
pub const INT8: Oid = 20;
pub const INT2_ARRAY: Oid = 1005;
pub const INT4_ARRAY: Oid = 1007;
pub const INT8_ARRAY: Oid = 1016;
pub const NUMERIC: Oid = 1700;
pub const TEXT_ARRAY: Oid = 1009;
pub const ANY_ARRAY: Oid = 2277;
pub const BOOL: Oid = 16;
const NUMERIC_ARRAY: Oid = 1231;
const OID: Oid = 26;
const FLOAT4: Oid = 700;
const FLOAT8: Oid = 701;
const MONEY: Oid = 790;
const BPCHAR: Oid = 1042;
const VARCHAR: Oid = 1043;

/// The number of decimal digits in the greatest ID.
pub const ID_DIGIT_COUNT: i64 = 19;

/// The `VARHDRSZ` that PostgreSQL adds to a type modifier.
const TYPE_MODIFIER_OFFSET: i64 = 4;

/// Returns the 64-bit counterpart of a 16-bit or 32-bit integer type, or of an array of one.
pub fn get_wide_type(type_oid: Oid) -> Option<Oid> {
    match type_oid {
        INT2 | INT4 => Some(INT8),
        INT2_ARRAY | INT4_ARRAY => Some(INT8_ARRAY),
        _ => None,
    }
}

pub fn find_array_type(element_type: Oid) -> Option<Oid> {
    match element_type {
        INT2 => Some(INT2_ARRAY),
        INT4 => Some(INT4_ARRAY),
        INT8 => Some(INT8_ARRAY),
        NUMERIC => Some(NUMERIC_ARRAY),
        _ => None,
    }
}

pub fn is_narrow(type_oid: Oid) -> bool {
    get_wide_type(type_oid).is_some()
}

pub fn is_integer(type_oid: Oid) -> bool {
    matches!(type_oid, INT2 | INT4 | INT8)
}

pub fn is_integer_array(type_oid: Oid) -> bool {
    matches!(type_oid, INT2_ARRAY | INT4_ARRAY | INT8_ARRAY)
}

/// Whether a value of the type rejects, rounds or truncates an ID. `modifier` is -1 if absent.
pub fn is_too_small_for_id(type_oid: Oid, modifier: i64) -> bool {
    let limit = modifier - TYPE_MODIFIER_OFFSET;
    match type_oid {
        OID | FLOAT4 | FLOAT8 | MONEY => true,
        BPCHAR | VARCHAR if limit >= 0 => limit < ID_DIGIT_COUNT,
        NUMERIC if limit >= 0 => {
            let precision = limit >> 16;
            let scale = limit & 0x7ff;
            precision - scale < ID_DIGIT_COUNT
        }
        _ => is_narrow(type_oid),
    }
}
