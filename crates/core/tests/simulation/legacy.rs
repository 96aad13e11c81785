//! A model of a server of release 0.1.0 in the same pool. It ignores the pool node, writes no nonce,
//! and starts its reservation at its clock. Each of its steps is atomic.

use snowflake_core::layout::{UncheckedFields, WorkerSlot};
use snowflake_core::record::{Lease, NodeName, Reservation, SlotRecord, Token};
use snowflake_core::store::{NodeChange, Snapshot};
use snowflake_core::time::UnixMs;

use crate::simulator::Simulator;
use crate::store::SessionId;
use crate::{MILLISECOND, MINUTE};

#[derive(Default)]
pub struct LegacyServer {
    holding: Option<LegacyHolding>,
}

struct LegacyHolding {
    lease: Lease,
    session: SessionId,
    used_until: UnixMs,
}

impl LegacyServer {
    /// Claims a slot, or generates an ID and then possibly renews or stops.
    pub fn run_step(&mut self, simulator: &mut Simulator<'_>) {
        let Some(holding) = &mut self.holding else {
            self.holding = claim_slot(simulator);
            return;
        };
        holding.generate_id(simulator);
        match simulator.rng.u8(..4) {
            0 => self.stop(simulator),
            1 => holding.set_lease_end(
                simulator,
                holding
                    .lease
                    .reservation
                    .until
                    .max(holding.used_until + MINUTE),
            ),
            _ => {}
        }
    }

    pub fn stop(&mut self, simulator: &mut Simulator<'_>) {
        if let Some(mut holding) = self.holding.take() {
            holding.set_lease_end(simulator, holding.used_until);
            simulator.store.expire_session(holding.session);
        }
    }
}

impl LegacyHolding {
    fn generate_id(&mut self, simulator: &mut Simulator<'_>) {
        let time = self.used_until.max(simulator.get_true_time());
        if time < self.lease.reservation.until {
            let layout = simulator.config.layout;
            let worker_id = self.lease.slot.worker_id.into();
            let id = layout
                .encode_id(UncheckedFields {
                    time,
                    datacenter_id: 0,
                    worker_id,
                    sequence: 0,
                })
                .unwrap();
            simulator.uniqueness.record_id(
                self.lease.reservation.token.0,
                id,
                layout.decode_id(id).unwrap(),
            );
            self.used_until = time + MILLISECOND;
        }
    }

    fn set_lease_end(&mut self, simulator: &mut Simulator<'_>, until: UnixMs) {
        let snapshot = read_store(simulator);
        if read_reservation(&snapshot, self.lease.slot)
            .is_some_and(|stored| stored.token == self.lease.reservation.token)
        {
            self.lease.reservation.until = until;
            self.session = write_lease(simulator, &snapshot, self.lease);
        }
    }
}

fn claim_slot(simulator: &mut Simulator<'_>) -> Option<LegacyHolding> {
    let snapshot = read_store(simulator);
    let worker_id = simulator.rng.u32(..simulator.config.layout.worker_count());
    let slot = WorkerSlot {
        datacenter_id: 0,
        worker_id,
    };
    if snapshot.get_node(NodeName::Live(slot)).is_some() {
        return None;
    }
    let clock = simulator.get_true_time();
    let from = read_reservation(&snapshot, slot).map_or(clock, |stored| stored.until.max(clock));
    let reservation = Reservation {
        token: Token(simulator.rng.u64(..)),
        from,
        until: from + MINUTE,
    };
    let lease = Lease { slot, reservation };
    Some(LegacyHolding {
        lease,
        session: write_lease(simulator, &snapshot, lease),
        used_until: from,
    })
}

fn read_store(simulator: &Simulator<'_>) -> Snapshot {
    simulator
        .store
        .fetch_nodes(&simulator.store.list_nodes(), None)
}

fn read_reservation(snapshot: &Snapshot, slot: WorkerSlot) -> Option<Reservation> {
    Some(
        SlotRecord::decode(&snapshot.get_node(NodeName::Slot(slot))?.data)
            .unwrap()
            .reservation,
    )
}

/// Writes in a new session, which becomes live on the slot.
fn write_lease(simulator: &mut Simulator<'_>, snapshot: &Snapshot, lease: Lease) -> SessionId {
    let name = NodeName::Slot(lease.slot);
    let data = SlotRecord {
        is_borrowed: false,
        reservation: lease.reservation,
        nonce: None,
    }
    .encode();
    let mut changes = vec![match snapshot.get_node(name) {
        Some(node) => NodeChange::Update {
            name,
            data,
            expected_version: node.version,
        },
        None => NodeChange::Create { name, data },
    }];
    let live_name = NodeName::Live(lease.slot);
    changes.extend(
        snapshot
            .get_node(live_name)
            .map(|_| NodeChange::Delete(live_name)),
    );
    changes.push(NodeChange::CreateEphemeral(lease.slot));
    let session = simulator.store.open_session();
    assert!(
        simulator
            .store
            .apply_changes(session, &changes, simulator.get_true_time())
    );
    session
}
