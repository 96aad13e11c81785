//! The functions that convert between IDs, times, fields and text.

use snowflake_core::base62::{self, TEXT_LENGTH};
use snowflake_core::error::{Error, ErrorKind};
use snowflake_core::layout::{Id, IdFields, UncheckedFields};

use crate::backend::layout_cache::{get_server_layout, parse_layout_cached};
use crate::pg::clock::Timestamp;
use crate::pg::datum::{AsciiText, TextArgument};
use crate::pg::ereport::OrRaise;
use crate::pg::fmgr::sql_functions;

/// An error of `snowflake_from_text()` quotes an argument of up to this many bytes.
const MAX_QUOTED_TEXT_LENGTH: usize = 1000;

/// The positions in the result of `snowflake_decode()` and in the arguments of `snowflake_encode()`.
const DATACENTER_ID_COLUMN: i32 = 2;
const WORKER_ID_COLUMN: i32 = 3;
const SEQUENCE_COLUMN: i32 = 4;

/// Defines each function twice, so that neither form has the other's overhead: for the server's
/// layout, and with the symbol suffix `_in` for a layout in an additional argument.
macro_rules! sql_functions_with_layout {
    ($layout:ident; $(
        #[symbol = $symbol:literal]
        fn $name:ident($($argument:ident: $type:ty),+) -> $result:ty $body:block
    )+) => {$(
        const _: () = {
            sql_functions! {
                #[symbol = $symbol]
                fn $name($($argument: $type),+) -> $result {
                    let $layout = get_server_layout();
                    $body
                }

                #[symbol = concat!($symbol, "_in")]
                fn call_with_layout($($argument: $type),+, layout_text: TextArgument<'_>) -> $result {
                    let $layout = parse_layout_cached(layout_text);
                    $body
                }
            }
        };
    )+};
}

sql_functions_with_layout! {
    layout;

    #[symbol = "snowflake_decode"]
    fn decode_id(id: i64) -> IdFields {
        layout.decode_id(Id(id)).or_raise()
    }

    #[symbol = "snowflake_timestamp"]
    fn decode_timestamp(id: i64) -> Timestamp {
        Timestamp::from_unix_ms(layout.decode_id(Id(id)).or_raise().time)
    }

    // Only the objects of release 0.1.0 call this function.
    #[symbol = "snowflake_field"]
    fn decode_field(id: i64, column_number: i32) -> i32 {
        let fields = layout.decode_id(Id(id)).or_raise();
        let value = match column_number {
            DATACENTER_ID_COLUMN => fields.slot.datacenter_id,
            WORKER_ID_COLUMN => fields.slot.worker_id,
            SEQUENCE_COLUMN => fields.sequence,
            _ => panic!("snowflake_decode() has no integer column with that number"),
        };
        value as i32
    }

    #[symbol = "snowflake_min"]
    fn get_min_id(time: Timestamp) -> i64 {
        layout.get_min_id(time.to_unix_ms_floor()).0
    }

    #[symbol = "snowflake_max"]
    fn get_max_id(time: Timestamp) -> i64 {
        layout.get_max_id(time.to_unix_ms_floor()).0
    }

    #[symbol = "snowflake_encode"]
    fn encode_id(time: Timestamp, datacenter_id: i32, worker_id: i32, sequence: i32) -> i64 {
        let fields = UncheckedFields {
            time: time.to_unix_ms_floor(),
            datacenter_id: datacenter_id.into(),
            worker_id: worker_id.into(),
            sequence: sequence.into(),
        };
        layout.encode_id(fields).or_raise().0
    }

    #[symbol = "snowflake_last_id_before"]
    fn get_last_id_before(time: Timestamp) -> i64 {
        layout.get_last_id_before(time.to_unix_ms_ceil())
    }
}

sql_functions! {
    /// Converts the argument at `position` of `snowflake_encode()` to an integer.
    #[symbol = "snowflake_field_value"]
    fn convert_field_value(value: f64, position: i32) -> i32 {
        let integer = value as i32;
        let build_error = || {
            let name = match position {
                DATACENTER_ID_COLUMN => "datacenter_id",
                WORKER_ID_COLUMN => "worker_id",
                _ => "sequence",
            };
            Error::new(
                ErrorKind::FieldOutOfRange,
                format!("{name} is {value}."),
                "Pass an integer that fits in its field of the layout.",
            )
        };
        (f64::from(integer) == value).then_some(integer).ok_or_else(build_error).or_raise()
    }

    #[symbol = "snowflake_to_text"]
    fn encode_text(id: i64) -> AsciiText<TEXT_LENGTH> {
        AsciiText(base62::encode_id(Id(id)).or_raise())
    }

    #[symbol = "snowflake_from_text"]
    fn decode_text(text: TextArgument<'_>) -> i64 {
        let text = text.read_bytes(MAX_QUOTED_TEXT_LENGTH, base62::text_too_long_error);
        text.and_then(base62::decode_id).or_raise().0
    }
}
