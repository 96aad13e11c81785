//! The rows of `snowflake_workers`.

use serde::{Deserialize, Serialize};

use crate::layout::WorkerSlot;
use crate::record::{NodeName, SlotRecord, decode_holder};
use crate::store::{Snapshot, StoreNode};
use crate::time::UnixMs;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerListEntry {
    pub slot: WorkerSlot,
    /// `None` if no server is live on the slot.
    pub holder: Option<String>,
    /// `None` if the slot node is missing or unreadable.
    pub reserved_until: Option<UnixMs>,
}

pub fn build_worker_list(snapshot: &Snapshot) -> Vec<WorkerListEntry> {
    let build_entry = |slot: WorkerSlot| {
        let slot_node = snapshot.get_node(NodeName::Slot(slot));
        let record = slot_node.and_then(|node| SlotRecord::decode(&node.data).ok());
        WorkerListEntry {
            slot,
            holder: snapshot.get_node(NodeName::Live(slot)).map(format_holder),
            reserved_until: record.map(|record| record.reservation.until),
        }
    };
    snapshot.list_slots().into_iter().map(build_entry).collect()
}

/// Returns printable ASCII, which is valid in every server encoding.
fn format_holder(live_node: &StoreNode) -> String {
    let holder = decode_holder(&live_node.data).unwrap_or_else(|_| "(unreadable)".into());
    holder.replace(
        |character: char| character != ' ' && !character.is_ascii_graphic(),
        "?",
    )
}
