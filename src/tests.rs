//! Tests that run inside a backend, with `cargo pgrx test`. Tests that need several servers or a
//! client's view are in `tests/`.

#[pgrx::pg_schema]
mod tests {
    use pgrx::pg_sys::Oid;
    use pgrx::prelude::*;
    use snowflake_core::time::{DurationMs, UnixMs};

    use crate::backend::{generate, layout_cache, layout_record};
    use crate::pg::clock::Timestamp;
    use crate::pg::fmgr::{self, ResultType};

    fn query_text(sql: &str) -> String {
        Spi::get_one(sql).unwrap().unwrap()
    }

    #[pg_test]
    fn id_contains_configured_slot() {
        let sql = "SELECT (datacenter_id, worker_id)::text FROM snowflake_decode(snowflake_next())";
        assert_eq!(query_text(sql), "(3,7)");
    }

    #[pg_test]
    fn single_ids_and_ranges_share_counter() {
        let before = generate::generate_id().unwrap();
        let ids = generate::generate_range(100).unwrap();
        let after = generate::generate_id().unwrap();
        assert!(
            before < ids.first && ids.last() < after,
            "{before:?}, {ids:?}, {after:?}"
        );
    }

    #[pg_test]
    fn database_records_server_layout() {
        assert_eq!(
            layout_record::read_record().unwrap().unwrap().layout,
            *layout_cache::get_server_layout()
        );
    }

    #[pg_test]
    fn decoded_row_has_same_bytes_as_postgres_row() {
        let sql = "SELECT (snowflake_decode(2440808922390531) *= expected)::text
                   FROM (SELECT '2021-11-17 09:38:54.195Z'::timestamptz, 4, 10, 3) expected";
        assert_eq!(query_text(sql), "true");
    }

    #[pg_test]
    fn timestamps_round_on_both_sides_of_postgres_epoch() {
        let epoch = UnixMs(946_684_800_000);
        assert_eq!(
            Timestamp(-1).to_unix_ms_floor(),
            epoch - DurationMs::MILLISECOND
        );
        assert_eq!(Timestamp(-1).to_unix_ms_ceil(), epoch);
        assert_eq!(Timestamp(1).to_unix_ms_floor(), epoch);
        assert_eq!(
            Timestamp(1).to_unix_ms_ceil(),
            epoch + DurationMs::MILLISECOND
        );
        assert_eq!(
            Timestamp::from_unix_ms(epoch + DurationMs::from_millis(5)),
            Timestamp(5000)
        );
    }

    #[pg_test]
    fn sql_declarations_match_rust_signatures() {
        // The schema `tests` has the functions that pgrx generates for this module.
        let sql = "
            SELECT prosrc, proisstrict, proretset, prorettype, ARRAY(SELECT unnest(proargtypes)),
                   ARRAY(SELECT type FROM unnest(proallargtypes, proargmodes) a(type, mode)
                         WHERE mode = 'o')
            FROM pg_proc WHERE probin LIKE '%snowflake' AND pronamespace <> 'tests'::regnamespace";
        Spi::connect(|client| {
            let functions = client.select(sql, None, &[]).unwrap();
            assert!(
                functions.len() > 20,
                "found only {} C functions",
                functions.len()
            );
            for function in functions {
                let symbol: String = function.get(1).unwrap().unwrap();
                let is_strict: bool = function.get(2).unwrap().unwrap();
                let returns_set: bool = function.get(3).unwrap().unwrap();
                let return_type: Oid = function.get(4).unwrap().unwrap();
                let mut argument_types: Vec<Oid> = function.get(5).unwrap().unwrap();
                let column_types: Vec<Oid> = function.get(6).unwrap().unwrap();

                let signature = fmgr::load_signature(&symbol);
                if signature.argument_types.is_empty() {
                    // An unread `internal` argument prevents calls from SQL.
                    argument_types.retain(|type_oid| *type_oid != pg_sys::INTERNALOID);
                }
                let result_type = match return_type {
                    _ if returns_set => ResultType::Set,
                    pg_sys::RECORDOID => ResultType::Record(column_types.leak()),
                    _ => ResultType::Scalar(return_type),
                };
                assert_eq!(
                    argument_types, signature.argument_types,
                    "arguments of {symbol}"
                );
                assert_eq!(result_type, signature.result_type, "result of {symbol}");
                assert!(
                    is_strict || !signature.must_be_strict,
                    "{symbol} must be STRICT"
                );
            }
        });
    }
}
