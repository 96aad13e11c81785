//! Claims, renewals, outages and shutdowns.

use super::support::*;

#[test]
fn claim_starts_above_reservation_of_partitioned_holder() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    simulator.hosts[FIRST].is_partitioned = true;
    simulator.expire_unresponsive_sessions();
    let second = simulator.add_host(SECOND * -10);
    simulator.run_with_load(MINUTE);
    assert_eq!(
        get_slot(&mut simulator, FIRST),
        get_slot(&mut simulator, second)
    );
    assert_logged!(
        simulator.hosts[second],
        LogEvent::ClaimedReservedSlot { .. }
    );
}

#[test]
fn claim_starts_above_high_water_mark_with_slow_clock() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 2);
    let before = simulator.generate_id(FIRST).unwrap();
    simulator.simulate_power_loss(FIRST);
    simulator.set_clock_skew(FIRST, -MINUTE);
    simulator.start_host(FIRST);
    let after = simulator.generate_id(FIRST).unwrap();
    assert!(after.slot != before.slot && after.time > before.time);
}

#[test]
fn crash_after_claim_resumes_above_start_of_claim() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    simulator.hosts[FIRST].is_partitioned = true;
    simulator.expire_unresponsive_sessions();
    let second = simulator.add_host(NO_SKEW);
    while simulator.hosts[second].disk.file.is_none() {
        step_host(&mut simulator, second);
    }
    simulator.kill_host(second);
    simulator.hosts[second].is_partitioned = true;
    simulator.start_host(second);
    simulator.run_with_load(SECOND * 10);
    assert!(measure_lead(&mut simulator, second) > HOUR / 2);
}

#[test]
fn lease_resumes_after_crash_but_not_after_reboot() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    simulator.hosts[FIRST].is_partitioned = true;
    simulator.kill_host(FIRST);
    simulator.start_host(FIRST);
    simulator.run_with_load(SECOND * 2);
    assert!(simulator.generate_id(FIRST).is_some());
    simulator.simulate_power_loss(FIRST);
    simulator.start_host(FIRST);
    simulator.run_with_load(SECOND * 10);
    assert_eq!(simulator.generate_id(FIRST), None);
}

#[test]
fn lease_is_not_resumed_in_other_datacenter() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    simulator.kill_host(FIRST);
    simulator.config.datacenter_id = 1;
    simulator.start_host(FIRST);
    assert_eq!(get_slot(&mut simulator, FIRST).datacenter_id, 1);
}

#[test]
fn renewal_never_lowers_reservation() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    let slot = get_slot(&mut simulator, FIRST);
    let before = read_reservation(&simulator, slot);
    let renewal_count = simulator.get_status(FIRST).counters.renewal_count;
    simulator.set_clock_skew(FIRST, MINUTE * -30);
    simulator.run_with_load(MINUTE * 2);
    assert!(simulator.get_status(FIRST).counters.renewal_count > renewal_count);
    assert_eq!(read_reservation(&simulator, slot).until, before.until);
}

#[test]
fn crash_after_release_does_not_resume_released_range() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    let slot = get_slot(&mut simulator, FIRST);
    let token = read_reservation(&simulator, slot).token;
    simulator.request_shutdown(FIRST);
    while read_reservation(&simulator, slot).token == token {
        step_host(&mut simulator, FIRST);
    }
    simulator.kill_host(FIRST);
    simulator.hosts[FIRST].is_partitioned = true;
    simulator.start_host(FIRST);
    let second = simulator.add_host(NO_SKEW);
    simulator.run_with_load(SECOND * 20);
    assert_eq!(simulator.generate_id(FIRST), None);
    assert_eq!(measure_lead(&mut simulator, second), DurationMs::ZERO);
}

#[test]
fn shutdown_skips_release_if_final_save_fails() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    let slot = get_slot(&mut simulator, FIRST);
    let before = read_reservation(&simulator, slot);
    simulator.hosts[FIRST].is_disk_failing = true;
    simulator.request_shutdown(FIRST);
    simulator.run_with_load(SECOND * 2);
    assert!(simulator.hosts[FIRST].worker.is_none());
    assert_eq!(read_reservation(&simulator, slot), before);
}

#[test]
fn claim_with_lost_response_is_kept() {
    let memory = Arena::new();
    let mut simulator = Simulator::new(&memory, build_config(2, None, DEFAULTS), 1);
    simulator.add_host(NO_SKEW);
    while !simulator.store.nodes.contains_key(&NodeName::Layout) {
        step_host(&mut simulator, FIRST);
    }
    simulator.disconnect_host(FIRST);
    simulator.run_with_load(SECOND);
    let slot = get_slot(&mut simulator, FIRST);
    assert_eq!(
        simulator.store.list_nodes(),
        [
            NodeName::Layout,
            NodeName::Pool,
            NodeName::Slot(slot),
            NodeName::Live(slot)
        ]
    );
}

#[test]
fn generation_continues_until_lease_expires() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    simulator.hosts[FIRST].is_partitioned = true;
    for _ in 0..59 {
        simulator.elapsed += MINUTE;
        assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);
    }
    simulator.elapsed += MINUTE;
    assert_eq!(simulator.generate_id(FIRST), None);
}

#[test]
fn lease_is_full_immediately_after_restart() {
    // With one slot the shutdown releases the lease, and with eight it keeps a part.
    for worker_bits in [0, 3] {
        let memory = Arena::new();
        let mut simulator = start_first_host(&memory, worker_bits);
        stop_host(&mut simulator, FIRST);
        simulator.start_host(FIRST);
        simulator.run_until_idle();
        let slot = get_slot(&mut simulator, FIRST);
        assert!(read_reservation(&simulator, slot).until - simulator.get_true_time() > MINUTE * 59);
    }
}

#[test]
fn stopped_server_generates_in_outage_for_ten_minutes() {
    // A server that has not renewed yet keeps as much as one that has.
    for uptime in [SECOND, MINUTE] {
        let memory = Arena::new();
        let mut simulator = Simulator::new(&memory, build_config(3, None, DEFAULTS), 1);
        simulator.add_host(NO_SKEW);
        simulator.run_with_load(uptime);
        stop_host(&mut simulator, FIRST);
        simulator.hosts[FIRST].is_partitioned = true;
        simulator.elapsed += MINUTE * 9 + SECOND * 50;
        simulator.start_host(FIRST);
        assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);
        simulator.elapsed += SECOND * 10;
        assert_eq!(simulator.generate_id(FIRST), None);
    }
}

#[test]
fn redeploys_keep_half_of_pool_unreserved() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 5);
    for _ in 0..100 {
        stop_host(&mut simulator, FIRST);
        simulator.replace_data_directory(FIRST, &DiskImage::default());
        simulator.start_host(FIRST);
        assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);
    }
    stop_host(&mut simulator, FIRST);
    simulator.elapsed += SECOND;
    let slots = (0..32).map(|worker_id| WorkerSlot {
        datacenter_id: 0,
        worker_id,
    });
    let is_reserved = |slot: &WorkerSlot| {
        simulator.store.nodes.contains_key(&NodeName::Slot(*slot))
            && read_reservation(&simulator, *slot).until > simulator.get_true_time()
    };
    assert_eq!(slots.filter(is_reserved).count(), 16);
}

#[test]
fn shutdown_saves_shortened_lease_before_store_write() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 3);
    let slot = get_slot(&mut simulator, FIRST);
    let before = read_reservation(&simulator, slot);
    simulator.request_shutdown(FIRST);
    while read_reservation(&simulator, slot) == before {
        step_host(&mut simulator, FIRST);
    }
    simulator.kill_host(FIRST);
    simulator.start_host(FIRST);
    assert_eq!(
        simulator.get_status(FIRST).lease.unwrap().reservation,
        read_reservation(&simulator, slot)
    );
}
