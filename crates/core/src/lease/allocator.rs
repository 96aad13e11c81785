//! Interprets a snapshot of one datacenter's slots, and builds the writes that change them.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, WorkerSlot};
use crate::record::{
    self, DecodeError, Lease, NodeName, Nonce, PoolRecord, Reservation, SlotRecord,
};
use crate::store::{NodeChange, Snapshot};
use crate::time::UnixMs;

pub(super) struct WorkerIdAllocator<'a> {
    pub snapshot: &'a Snapshot,
    pub layout: Layout,
    datacenter_id: u32,
    /// The decoded slot nodes.
    slots: BTreeMap<WorkerSlot, Result<SlotRecord>>,
}

/// A slot with no live holder.
#[derive(Clone, Copy)]
pub(super) struct FreeSlot {
    pub slot: WorkerSlot,
    /// Earlier holders can have used the times before this one.
    pub reserved_until: UnixMs,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SlotPreferences {
    /// Chosen if it is not reserved.
    pub preferred: Option<WorkerSlot>,
    /// Chosen only if no other slot is free.
    pub avoided: Option<WorkerSlot>,
    /// Never chosen.
    pub excluded_worker_id: Option<u32>,
}

impl<'a> WorkerIdAllocator<'a> {
    pub fn new(snapshot: &'a Snapshot, layout: Layout, datacenter_id: u32) -> Self {
        let mut slots = BTreeMap::new();
        for (name, node) in &snapshot.nodes {
            if let NodeName::Slot(slot) = name {
                let record = SlotRecord::decode(&node.data);
                slots.insert(
                    *slot,
                    record.map_err(|reason| unreadable_node_error(*name, &reason)),
                );
            }
        }
        Self {
            snapshot,
            layout,
            datacenter_id,
            slots,
        }
    }

    pub fn check_layout(&self) -> Result<()> {
        match self.decode_node(NodeName::Layout, record::decode_layout)? {
            Some(stored_layout) => self.layout.check_matches(&stored_layout, "the store"),
            None => Ok(()),
        }
    }

    pub fn read_pool(&self) -> Result<Option<PoolRecord>> {
        self.decode_node(NodeName::Pool, PoolRecord::decode)
    }

    /// `None` if the slot was never claimed, or its node was deleted.
    pub fn read_slot(&self, slot: WorkerSlot) -> Result<Option<SlotRecord>> {
        self.slots.get(&slot).cloned().transpose()
    }

    fn decode_node<T>(
        &self,
        name: NodeName,
        decode: fn(&[u8]) -> Result<T, DecodeError>,
    ) -> Result<Option<T>> {
        let decoded = self.snapshot.get_node(name).map(|node| decode(&node.data));
        decoded
            .transpose()
            .map_err(|reason| unreadable_node_error(name, &reason))
    }

    pub fn is_live(&self, slot: WorkerSlot) -> bool {
        self.snapshot.get_node(NodeName::Live(slot)).is_some()
    }

    /// Whether the layout node exists and this session is live on `slot`.
    pub fn is_registered(&self, slot: WorkerSlot) -> bool {
        self.snapshot.get_node(NodeName::Layout).is_some() && self.owns_live_node(slot)
    }

    pub fn find_unreadable_node(&self) -> Option<Error> {
        self.slots.values().find_map(|record| record.clone().err())
    }

    /// How many slots of the datacenter a claim cannot use at `time`, apart from borrowed slots.
    pub fn count_reserved_slots(&self, time: UnixMs) -> u32 {
        let is_reserved = |slot: &WorkerSlot| {
            slot.datacenter_id == self.datacenter_id
                && !matches!(self.slots.get(slot), Some(Ok(record)) if record.is_borrowed)
                && self
                    .to_free_slot(*slot)
                    .is_none_or(|free| free.reserved_until > time)
        };
        self.snapshot
            .list_slots()
            .into_iter()
            .filter(is_reserved)
            .count() as u32
    }

    /// Chooses the slot on which IDs can start soonest at or after `min_time`.
    pub fn choose_slot(
        &self,
        min_time: UnixMs,
        preferences: SlotPreferences,
        rng: &mut Rng,
    ) -> Result<FreeSlot> {
        let free_slots = self.list_free_slots(preferences, rng);
        let get_rank = |free: &FreeSlot| {
            let is_avoided = Some(free.slot) == preferences.avoided;
            let is_preferred = Some(free.slot) == preferences.preferred;
            (is_avoided, free.reserved_until.max(min_time), !is_preferred)
        };
        free_slots.into_iter().min_by_key(get_rank).ok_or_else(|| {
            self.find_unreadable_node()
                .unwrap_or_else(|| self.no_free_worker_id_error(preferences))
        })
    }

    /// The order is random, so that servers that choose at the same time seldom conflict.
    pub fn list_free_slots(&self, preferences: SlotPreferences, rng: &mut Rng) -> Vec<FreeSlot> {
        let mut free_slots: Vec<FreeSlot> = (0..self.layout.worker_count())
            .filter(|worker_id| Some(*worker_id) != preferences.excluded_worker_id)
            .filter_map(|worker_id| {
                self.to_free_slot(WorkerSlot {
                    datacenter_id: self.datacenter_id,
                    worker_id,
                })
            })
            .collect();
        rng.shuffle(&mut free_slots);
        free_slots
    }

    /// A slot with an unreadable node is not free, because any range of its times can be in use.
    fn to_free_slot(&self, slot: WorkerSlot) -> Option<FreeSlot> {
        let stored = self.read_slot(slot).ok()?;
        // A loan can follow an expired lease whose holder has just become live again.
        let was_lent = stored.is_some_and(|stored| stored.is_borrowed) && self.owns_live_node(slot);
        if self.is_live(slot) && !was_lent {
            return None;
        }
        let reserved_until = stored.map_or(self.layout.epoch(), |stored| stored.reservation.until);
        Some(FreeSlot {
            slot,
            reserved_until,
        })
    }

    /// The changes that record `lease`, and make this session live on its slot and on no other.
    pub fn build_claim_changes(&self, lease: Lease, nonce: Nonce) -> Vec<NodeChange> {
        let mut changes = Vec::new();
        if self.snapshot.get_node(NodeName::Layout).is_none() {
            changes.push(
                self.build_node_change(NodeName::Layout, record::encode_layout(&self.layout)),
            );
        }
        changes.push(self.build_slot_change(lease, nonce));
        for (name, node) in &self.snapshot.nodes {
            let is_stale = if *name == NodeName::Live(lease.slot) {
                // The node belongs to an earlier session of this server.
                !node.is_owned_by_session
            } else {
                node.is_owned_by_session
            };
            if is_stale {
                changes.push(NodeChange::Delete(*name));
            }
        }
        if !self.owns_live_node(lease.slot) {
            changes.push(NodeChange::CreateEphemeral(lease.slot));
        }
        changes
    }

    /// The changes that record `lease`, and leave its slot with no live holder.
    pub fn build_release_changes(&self, lease: Lease, nonce: Nonce) -> Vec<NodeChange> {
        let mut changes = vec![self.build_slot_change(lease, nonce)];
        if self.is_live(lease.slot) {
            changes.push(NodeChange::Delete(NodeName::Live(lease.slot)));
        }
        changes
    }

    pub fn build_pool_change(&self, pool: PoolRecord) -> NodeChange {
        self.build_node_change(NodeName::Pool, pool.encode())
    }

    pub fn build_loan_change(&self, slot: WorkerSlot, reservation: Reservation) -> NodeChange {
        let record = SlotRecord {
            reservation,
            nonce: None,
            is_borrowed: true,
        };
        self.build_node_change(NodeName::Slot(slot), record.encode())
    }

    fn build_slot_change(&self, lease: Lease, nonce: Nonce) -> NodeChange {
        let record = SlotRecord {
            reservation: lease.reservation,
            nonce: Some(nonce),
            is_borrowed: false,
        };
        self.build_node_change(NodeName::Slot(lease.slot), record.encode())
    }

    fn build_node_change(&self, name: NodeName, data: String) -> NodeChange {
        match self.snapshot.get_node(name) {
            Some(node) => NodeChange::Update {
                name,
                data,
                expected_version: node.version,
            },
            None => NodeChange::Create { name, data },
        }
    }

    fn owns_live_node(&self, slot: WorkerSlot) -> bool {
        let live_node = self.snapshot.get_node(NodeName::Live(slot));
        live_node.is_some_and(|node| node.is_owned_by_session)
    }

    fn no_free_worker_id_error(&self, preferences: SlotPreferences) -> Error {
        let exception = preferences.excluded_worker_id.map_or_default(|worker_id| {
            format!(", or are the fixed worker id {worker_id} of the server that this server was copied from")
        });
        Error::new(
            ErrorKind::NoFreeWorkerId,
            format!(
                "All {} worker ids of datacenter {} have a live server{exception}.",
                self.layout.worker_count(),
                self.datacenter_id
            ),
            "Stop a server that snowflake_workers lists; this server then claims its worker id \
             with no restart. Or give this server another snowflake.datacenter_id.",
        )
    }
}

fn unreadable_node_error(name: NodeName, reason: &DecodeError) -> Error {
    Error::new(
        ErrorKind::UnreadableNode,
        format!("The node \"{name}\" cannot be used: {reason}."),
        "If a newer release wrote the node, upgrade this server. Otherwise see \"Unreadable \
         nodes\" in docs/operations.md.",
    )
}
