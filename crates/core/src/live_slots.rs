//! Tracks the slots on which a store session is live. A store watches the nodes of those slots.

use std::collections::BTreeSet;

use crate::layout::WorkerSlot;
use crate::record::NodeName;
use crate::store::{NodeChange, ReadScope, Snapshot};

#[derive(Clone, Debug, Default)]
pub struct LiveSlots(BTreeSet<WorkerSlot>);

impl LiveSlots {
    /// Takes changes that the store has applied.
    pub fn handle_write(&mut self, changes: &[NodeChange]) {
        for change in changes {
            match change {
                NodeChange::CreateEphemeral(slot) => self.0.insert(*slot),
                NodeChange::Delete(NodeName::Live(slot)) => self.0.remove(slot),
                _ => continue,
            };
        }
    }

    pub fn handle_read(&mut self, scope: ReadScope, snapshot: &Snapshot) {
        self.0.retain(|slot| {
            let name = NodeName::Live(*slot);
            let node = snapshot.get_node(name);
            !scope.contains(name) || node.is_some_and(|node| node.is_owned_by_session)
        });
    }

    pub fn contains(&self, slot: WorkerSlot) -> bool {
        self.0.contains(&slot)
    }

    /// The slot node and the live node of each slot.
    pub fn list_nodes(&self) -> Vec<NodeName> {
        let list_slot_nodes = |slot: &WorkerSlot| [NodeName::Slot(*slot), NodeName::Live(*slot)];
        self.0.iter().flat_map(list_slot_nodes).collect()
    }
}
