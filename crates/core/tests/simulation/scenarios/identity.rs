//! Pool ids, copies of the data directory, and a store that loses data.

use super::support::*;
use crate::store::SimulatedStore;
use crate::store_faults::share_token;

#[test]
fn clone_does_not_resume_lease_of_source() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    let clone = simulator.add_clone(FIRST);
    simulator.hosts[clone].is_partitioned = true;
    simulator.run_with_load(SECOND * 20);
    assert_eq!(simulator.generate_id(clone), None);
    simulator.hosts[clone].is_partitioned = false;
    simulator.run_with_load(SECOND * 12);
    assert_ne!(
        get_slot(&mut simulator, FIRST),
        get_slot(&mut simulator, clone)
    );
}

#[test]
fn holder_drops_lease_that_was_reassigned_after_node_loss() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    simulator.hosts[FIRST].is_suspended = true;
    simulator.expire_unresponsive_sessions();
    simulator.store.nodes.clear();
    // The holder is unreachable, which is outside the guarantee.
    // Only the skew keeps the IDs of the two servers apart.
    let second = simulator.add_host(MINUTE);
    simulator.run_with_load(SECOND);
    simulator.hosts[FIRST].is_suspended = false;
    simulator.run_with_load(SECOND);
    assert_eq!(simulator.generate_id(FIRST), None);
    assert!(simulator.generate_id(second).is_some());
    assert_logged!(simulator.hosts[FIRST], LogEvent::LeaseLost { .. });
}

#[test]
fn clone_refuses_other_store_until_confirmed() {
    for has_other_pool in [false, true] {
        let memory = Arena::new();
        let mut simulator = start_first_host(&memory, 1);
        if has_other_pool {
            simulator.create_wrong_pool();
        }
        let clone = simulator.add_clone(FIRST);
        simulator.hosts[clone].is_misdirected = true;
        simulator.run_with_load(SECOND * 20);
        // A restart must not make the copy look like an original.
        stop_host(&mut simulator, clone);
        simulator.start_host(clone);
        assert_eq!(simulator.generate_id(clone), None);
        assert_eq!(
            get_error_kind(&simulator, clone),
            Some(ErrorKind::IdentityUnconfirmed)
        );
        simulator.confirm_identity(clone);
        assert_ne!(
            get_slot(&mut simulator, clone),
            get_slot(&mut simulator, FIRST)
        );
        assert_ne!(
            simulator.get_status(clone).pool_id,
            simulator.get_status(FIRST).pool_id
        );
    }
}

#[test]
fn holder_keeps_lease_but_does_not_renew_in_other_pool() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    simulator.create_wrong_pool();
    simulator.disconnect_host(FIRST);
    simulator.hosts[FIRST].is_misdirected = true;
    simulator.run_with_load(MINUTE * 2);
    assert!(simulator.generate_id(FIRST).is_some());
    assert_eq!(
        get_error_kind(&simulator, FIRST),
        Some(ErrorKind::IdentityUnconfirmed)
    );
    assert_eq!(simulator.wrong_store.list_nodes(), [NodeName::Pool]);
}

#[test]
fn copy_of_fixed_id_server_never_claims_that_id() {
    let memory = Arena::new();
    let mut simulator = Simulator::new(&memory, build_config(1, Some(0), DEFAULTS), 1);
    simulator.add_host(NO_SKEW);
    simulator.run_with_load(SECOND);
    simulator.config = build_config(1, None, DEFAULTS);
    let clone = simulator.add_clone(FIRST);
    for _ in 0..10 {
        simulator.run_with_load(SECOND * 3);
        assert_eq!(get_slot(&mut simulator, clone).worker_id, 1);
        simulator.simulate_power_loss(clone);
        simulator.expire_unresponsive_sessions();
        simulator.start_host(clone);
    }
}

#[test]
fn returning_holder_replaces_only_provisional_pool_id() {
    for (absence, is_replaced) in [(MINUTE, true), (HOUR + MINUTE, false)] {
        let memory = Arena::new();
        let mut simulator = start_first_host(&memory, 5);
        let pool_id = simulator.get_status(FIRST).pool_id;
        simulator.hosts[FIRST].is_suspended = true;
        simulator.store.restore_backup(&SimulatedStore::default());
        let second = simulator.add_host(NO_SKEW);
        simulator.run_with_load(SECOND);
        assert_ne!(simulator.get_status(second).pool_id, pool_id);
        simulator.elapsed += absence;
        simulator.hosts[FIRST].is_suspended = false;
        simulator.run_with_load(MINUTE + SECOND * 20);
        assert_eq!(simulator.get_status(second).pool_id == pool_id, is_replaced);
        assert_eq!(get_error_kind(&simulator, second), None);
        let expected_error = (!is_replaced).then_some(ErrorKind::IdentityUnconfirmed);
        assert_eq!(get_error_kind(&simulator, FIRST), expected_error);
    }
}

/// The store loses the claim of the second host, which reconnects 3 s after the first. A clone that
/// starts meanwhile would take the second host's slot, which is the only one that looks free.
#[test]
fn new_claim_waits_for_holders_after_store_loses_data() {
    for is_emptied in [true, false] {
        for is_clone_started_first in [true, false] {
            let memory = Arena::new();
            let mut simulator = start_first_host(&memory, 1);
            let backup = if is_emptied {
                SimulatedStore::default()
            } else {
                simulator.store.clone()
            };
            let second = simulator.add_host(NO_SKEW);
            simulator.run_with_load(MINUTE * 2);
            simulator.hosts[second].is_partitioned = true;
            simulator.disconnect_host(FIRST);
            simulator.store.restore_backup(&backup);
            simulator.hosts[FIRST].is_suspended = is_clone_started_first;
            simulator.run_until_idle();
            // A new server relies on the pool node, and a clone on its copy of the state file.
            let third = if is_clone_started_first {
                simulator.add_clone(FIRST)
            } else {
                simulator.add_host(NO_SKEW)
            };
            simulator.run_with_load(SECOND * 3);
            simulator.hosts[FIRST].is_suspended = false;
            simulator.hosts[second].is_partitioned = false;
            simulator.run_with_load(SECOND * 20);
            assert_eq!(
                get_error_kind(&simulator, third),
                Some(ErrorKind::NoFreeWorkerId)
            );
            assert_eq!(get_error_kind(&simulator, second), None);
        }
    }
}

#[test]
fn first_claim_after_outage_waits_for_holders() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    let second = simulator.add_host(NO_SKEW);
    simulator.hosts[FIRST].is_partitioned = true;
    simulator.hosts[second].is_partitioned = true;
    simulator.run_with_load(SECOND);
    simulator.store.restore_backup(&SimulatedStore::default());
    simulator.hosts[second].is_partitioned = false;
    simulator.run_with_load(SECOND * 4);
    assert_eq!(
        get_error_kind(&simulator, second),
        Some(ErrorKind::ClaimDelayed)
    );
    simulator.hosts[FIRST].is_partitioned = false;
    simulator.run_with_load(SECOND * 20);
    assert_eq!(
        get_error_kind(&simulator, second),
        Some(ErrorKind::NoFreeWorkerId)
    );
}

#[test]
fn second_holder_of_token_claims_other_worker_id() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    share_token(&mut simulator, FIRST);
    simulator.run_with_load(MINUTE * 2);
    assert_logged!(simulator.hosts[FIRST], LogEvent::SharedToken { .. });
    assert_ne!(get_slot(&mut simulator, FIRST), get_slot(&mut simulator, 1));
}

#[test]
fn renewal_with_lost_response_is_not_taken_for_second_holder() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    let slot = get_slot(&mut simulator, FIRST);
    let before = read_reservation(&simulator, slot);
    simulator.elapsed += MINUTE;
    while read_reservation(&simulator, slot) == before {
        step_host(&mut simulator, FIRST);
    }
    simulator.disconnect_host(FIRST);
    simulator.run_with_load(SECOND * 20);
    assert_eq!(get_slot(&mut simulator, FIRST), slot);
}

#[test]
fn fixed_id_generates_after_reboot_and_refuses_in_copy() {
    let memory = Arena::new();
    let mut simulator = Simulator::new(&memory, build_config(1, Some(0), DEFAULTS), 1);
    simulator.add_host(NO_SKEW);
    simulator.run_with_load(SECOND);
    simulator.simulate_power_loss(FIRST);
    simulator.start_host(FIRST);
    assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);

    let clone = simulator.add_clone(FIRST);
    assert_eq!(
        simulator.hosts[clone].start_error,
        Some(ErrorKind::IdentityUnconfirmed)
    );
    simulator.kill_host(FIRST);
    simulator.confirm_identity(clone);
    assert!(measure_lead(&mut simulator, clone) > DEFAULTS.max_lead - SECOND);
}

#[test]
fn copy_refuses_own_store_until_confirmed_also_after_restart() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 5);
    let clone = simulator.add_clone(FIRST);
    // The clone first reaches the store of its source, and writes a state file of its own.
    assert!(simulator.generate_id(clone).is_some());
    simulator.simulate_power_loss(clone);
    simulator.wrong_store = simulator.store.clone();
    simulator.hosts[clone].is_misdirected = true;
    simulator.hosts[clone].is_own_store = true;
    simulator.start_host(clone);
    assert!(simulator.generate_id(clone).is_none());
    assert_eq!(
        get_error_kind(&simulator, clone),
        Some(ErrorKind::IdentityUnconfirmed)
    );

    // The operator stops the source first.
    simulator.kill_host(FIRST);
    simulator.confirm_identity(clone);
    assert!(simulator.generate_id(clone).is_some());
    simulator.simulate_power_loss(clone);
    simulator.start_host(clone);
    assert!(simulator.generate_id(clone).is_some());
}
