//! What every scenario imports.

pub use snowflake_core::config::LeaseConfig;
pub use snowflake_core::error::ErrorKind;
use snowflake_core::generator::Generator;
pub use snowflake_core::layout::WorkerSlot;
pub use snowflake_core::lease::LogEvent;
pub use snowflake_core::record::NodeName;
use snowflake_core::record::{Reservation, SlotRecord};
pub use snowflake_core::time::DurationMs;
pub use typed_arena::Arena;

pub use crate::simulator::{DiskImage, Simulator, build_config};
pub(crate) use crate::{HOUR, MILLISECOND, MINUTE, SECOND};

macro_rules! assert_logged {
    ($host:expr, $pattern:pat) => {
        let events = &$host.log_events;
        assert!(
            events.iter().any(|event| matches!(event, $pattern)),
            "{events:?}"
        );
    };
}
pub(crate) use assert_logged;

pub const DEFAULTS: LeaseConfig = LeaseConfig {
    duration: HOUR,
    max_lead: DurationMs::from_secs(5),
};
pub const FIRST: usize = 0;
pub const NO_SKEW: DurationMs = DurationMs::ZERO;

/// One server that has run long enough to hold a full lease.
pub fn start_first_host(memory: &Arena<Generator>, worker_bits: u32) -> Simulator<'_> {
    let mut simulator = Simulator::new(memory, build_config(worker_bits, None, DEFAULTS), 1);
    simulator.add_host(NO_SKEW);
    simulator.run_with_load(SECOND * 30);
    simulator
}

pub fn get_slot(simulator: &mut Simulator<'_>, index: usize) -> WorkerSlot {
    simulator
        .generate_id(index)
        .expect("no ID is generated")
        .slot
}

pub fn measure_lead(simulator: &mut Simulator<'_>, index: usize) -> DurationMs {
    simulator
        .generate_id(index)
        .expect("no ID is generated")
        .time
        - simulator.read_clocks(index).wall
}

pub fn read_reservation(simulator: &Simulator<'_>, slot: WorkerSlot) -> Reservation {
    SlotRecord::decode(simulator.store.nodes[&NodeName::Slot(slot)].data.as_bytes())
        .unwrap()
        .reservation
}

pub fn step_host(simulator: &mut Simulator<'_>, index: usize) {
    simulator.step_connection(index);
    simulator.step_worker(index);
}

pub fn stop_host(simulator: &mut Simulator<'_>, index: usize) {
    simulator.run_until_idle();
    simulator.request_shutdown(index);
    simulator.run_until_idle();
    assert!(simulator.hosts[index].worker.is_none());
}

pub fn get_error_kind(simulator: &Simulator<'_>, index: usize) -> Option<ErrorKind> {
    simulator.get_status(index).error.map(|error| error.kind)
}
