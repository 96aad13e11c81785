use proptest::prelude::*;
use proptest::sample::Index;
use snowflake_core::layout::WorkerSlot;
use snowflake_core::record::{
    self, DecodeError, FileIdentity, FileOrigin, LeaseScope, NodeName, Nonce, PoolId, PoolRecord,
    RecoveryId, Reservation, SlotRecord, StateFileRecord, Token,
};
use snowflake_core::time::DurationMs;

use crate::strategies::{generate_layouts, generate_times};

fn generate_slots() -> impl Strategy<Value = WorkerSlot> {
    (0..65536u32, 0..65536u32).prop_map(|(datacenter_id, worker_id)| WorkerSlot {
        datacenter_id,
        worker_id,
    })
}

prop_compose! {
    fn generate_reservations()(
        token: u64, from in generate_times(), duration_ms in 0..1_000_000_000i64
    ) -> Reservation {
        let until = from + DurationMs::from_millis(duration_ms);
        Reservation { token: Token(token), from, until }
    }
}

prop_compose! {
    fn generate_state_records()(
        layout in generate_layouts(),
        slot in generate_slots(),
        high_water_mark in generate_times(),
        saved_at in generate_times(),
        root in "[ -~é]{0,40}",
        reservation in proptest::option::of(generate_reservations()),
        pool_id: Option<u64>,
        excluded_worker_id: Option<u32>,
        is_unused: bool,
        is_copy: bool,
    ) -> StateFileRecord {
        let lease_scope = LeaseScope::from_zookeeper_root(slot.datacenter_id, &root);
        StateFileRecord {
            layout, slot, high_water_mark, saved_at, lease_scope, reservation,
            pool_id: pool_id.map(PoolId), excluded_worker_id, is_unused, is_copy,
        }
    }
}

fn build_identity() -> FileIdentity {
    FileIdentity {
        boot_id: Some("boot".into()),
        device: 1,
        directory_inode: 2,
        inode: 3,
        birth_time: Some(4),
    }
}

fn decode_state(bytes: &[u8]) -> Result<(StateFileRecord, FileOrigin), DecodeError> {
    StateFileRecord::decode(bytes, &build_identity())
}

proptest! {
    #![proptest_config(crate::strategies::build_config())]

    #[test]
    fn state_file_round_trips_and_reports_origin(record in generate_state_records()) {
        let original = build_identity;
        for (written_as, expected_origin) in [
            (original(), FileOrigin::SameBoot),
            (FileIdentity { boot_id: Some("earlier".into()), ..original() }, FileOrigin::Original),
            (FileIdentity { boot_id: None, ..original() }, FileOrigin::Original),
            (FileIdentity { device: 9, ..original() }, FileOrigin::Original),
            (FileIdentity { birth_time: None, ..original() }, FileOrigin::Original),
            (FileIdentity { birth_time: Some(9), ..original() }, FileOrigin::Copy),
            (FileIdentity { inode: 9, ..original() }, FileOrigin::Copy),
            (FileIdentity { directory_inode: 9, ..original() }, FileOrigin::Copy),
        ] {
            let decoded = decode_state(record.encode(&written_as).as_bytes());
            prop_assert_eq!(decoded, Ok((record.clone(), expected_origin)));
        }
    }

    #[test]
    fn truncated_or_modified_state_file_is_rejected(
        record in generate_state_records(), index: Index, flipped_bits in 1..=255u8
    ) {
        let mut bytes = record.encode(&build_identity()).into_bytes();
        let index = index.index(bytes.len());
        prop_assert!(decode_state(&bytes[..index]).is_err());
        bytes[index] ^= flipped_bits;
        prop_assert!(decode_state(&bytes).is_err());
    }

    #[test]
    fn nodes_round_trip(
        reservation in generate_reservations(),
        layout in generate_layouts(),
        slot in generate_slots(),
        ids: (u64, Option<u64>, Option<u64>),
        provisional_ms: Option<u32>,
    ) {
        let slot_record = SlotRecord { reservation, nonce: ids.1.map(Nonce), is_borrowed: ids.1.is_none() };
        prop_assert_eq!(SlotRecord::decode(slot_record.encode().as_bytes()), Ok(slot_record));
        let pool = PoolRecord {
            borrow_delay: ids.1.map(|value| DurationMs::from_millis((value as u32).into())),
            id: PoolId(ids.0),
            provisional_for: provisional_ms.map(|value| DurationMs::from_millis(value.into())),
            replaced_id: ids.1.map(PoolId),
            recovery_id: ids.2.map(RecoveryId),
        };
        prop_assert_eq!(PoolRecord::decode(pool.encode().as_bytes()), Ok(pool));
        let layout_node = record::encode_layout(&layout);
        prop_assert_eq!(record::decode_layout(layout_node.as_bytes()), Ok(layout));
        for name in [NodeName::Layout, NodeName::Pool, NodeName::Slot(slot), NodeName::Live(slot)] {
            prop_assert_eq!(NodeName::parse(&name.to_string()), Some(name));
        }
    }

    #[test]
    fn truncated_node_never_decodes_to_other_reservation(
        reservation in generate_reservations(), index: Index
    ) {
        let record = SlotRecord { reservation, nonce: Some(Nonce(u64::MAX)), is_borrowed: true };
        let node = record.encode();
        let decoded = SlotRecord::decode(&node.as_bytes()[..index.index(node.len())]);
        prop_assert!(decoded.is_err() || decoded == Ok(record));
    }

    #[test]
    fn decode_rejects_random_bytes(prefix in "(format=[12]\n)?", suffix: Vec<u8>) {
        let bytes = [prefix.as_bytes(), &suffix].concat();
        prop_assert!(SlotRecord::decode(&bytes).is_err());
        prop_assert!(PoolRecord::decode(&bytes).is_err());
        prop_assert!(record::decode_layout(&bytes).is_err());
        prop_assert!(decode_state(&bytes).is_err());
    }

    #[test]
    fn holder_cannot_add_lines_to_live_node(holder in "(.|\n){0,30}") {
        prop_assert_eq!(record::encode_holder(&holder).lines().count(), 2);
    }
}
