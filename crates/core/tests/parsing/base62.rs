use proptest::prelude::*;
use snowflake_core::base62::{decode_id, encode_id};
use snowflake_core::error::ErrorKind;
use snowflake_core::layout::Id;

proptest! {
    #![proptest_config(crate::strategies::build_config())]

    #[test]
    fn text_round_trips_and_preserves_order(
        first in 0..=i64::MAX, second in 0..=i64::MAX, shift in 0..63
    ) {
        let ids = [Id(first), Id(first ^ (second >> shift))];
        let texts = ids.map(|id| encode_id(id).unwrap());
        prop_assert_eq!(texts.map(|text| decode_id(&text).unwrap()), ids);
        prop_assert_eq!(texts[0].cmp(&texts[1]), ids[0].cmp(&ids[1]));
    }

    #[test]
    fn decode_accepts_only_encoded_ids(text in "[0-9A-Ba-z][-0-9A-Za-z_ é]{9,11}") {
        match decode_id(text.as_bytes()) {
            Ok(id) => prop_assert_eq!(&encode_id(id).unwrap(), text.as_bytes()),
            Err(error) => prop_assert_eq!(error.kind, ErrorKind::InvalidText),
        }
    }
}

#[test]
fn text_range_ends_at_maximum_bigint() {
    assert_eq!(&encode_id(Id(i64::MAX)).unwrap(), b"AzL8n0Y58m7");
    assert_eq!(
        decode_id(b"AzL8n0Y58m8").unwrap_err().kind,
        ErrorKind::InvalidText
    );
}
