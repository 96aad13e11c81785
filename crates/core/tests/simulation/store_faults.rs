//! Faults that the guarantee covers only if the lease holders can reach the store in time. Each
//! function establishes that condition, injects the fault, and runs until it has passed.

use snowflake_core::lease::StoredState;
use snowflake_core::time::DurationMs;

use crate::SECOND;
use crate::faults::{MAX_HOSTS, clear_all_faults};
use crate::simulator::Simulator;
use crate::store::SimulatedStore;

/// The store restarts from `backup`, while a clone waits for its first claim. Each host reconnects
/// after its own delay, and the holders generate IDs throughout.
pub fn lose_store_data(simulator: &mut Simulator<'_>, backup: &SimulatedStore, source: usize) {
    if !prepare_hosts(simulator) {
        return;
    }
    if simulator.hosts.len() < MAX_HOSTS {
        simulator.add_clone(source);
    }
    for host in &mut simulator.hosts {
        host.is_partitioned = true;
    }
    simulator.run_with_load(SECOND);
    simulator.store.restore_backup(backup);
    let mut indexes: Vec<usize> = (0..simulator.hosts.len()).collect();
    simulator.rng.shuffle(&mut indexes);
    for index in indexes {
        simulator.hosts[index].is_partitioned = false;
        let delay = DurationMs::from_millis(simulator.rng.i64(0..1000));
        simulator.run_with_load(delay);
        simulator.generate_burst(index, 12);
        simulator.expire_unresponsive_sessions();
    }
    simulator.run_with_load(SECOND * 4);
}

/// A second server resumes from the same state file, as after a clone of a virtual machine. The two
/// generate no ID until the next renewal, before which the guarantee does not apply.
pub fn share_token(simulator: &mut Simulator<'_>, source: usize) {
    if simulator.hosts.len() == MAX_HOSTS || !prepare_hosts(simulator) {
        return;
    }
    let clone = simulator.add_clone(source);
    simulator.kill_host(clone);
    simulator.hosts[clone].disk = simulator.hosts[source].disk.clone();
    simulator.start_host(clone);
    simulator.run_until_idle();
}

/// A clone with a recorded pool id is configured with another store, which is empty or has a pool.
pub fn add_misdirected_clone(simulator: &mut Simulator<'_>, source: usize) {
    let state = simulator.hosts[source].disk.load_state();
    if simulator.hosts.len() < MAX_HOSTS && matches!(state, StoredState::Valid(..)) {
        if simulator.rng.bool() {
            simulator.create_wrong_pool();
        }
        let clone = simulator.add_clone(source);
        simulator.hosts[clone].is_misdirected = true;
    }
}

/// Returns whether no ID or lease is ahead of the clock, and each lease is in use or has expired.
/// Otherwise the store has the only record of a range that may be used.
fn prepare_hosts(simulator: &mut Simulator<'_>) -> bool {
    clear_all_faults(simulator);
    let true_time = simulator.get_true_time();
    let statuses: Vec<_> = (0..simulator.hosts.len())
        .map(|index| simulator.get_status(index))
        .collect();
    let are_leases_current = statuses.iter().all(|status| {
        status
            .lease
            .is_none_or(|lease| status.error.is_none() && lease.reservation.from < true_time)
    });
    are_leases_current
        && statuses.iter().any(|status| status.lease.is_some())
        && simulator.uniqueness.get_max_time() < Some(true_time)
}
