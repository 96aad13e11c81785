//! The times of IDs, and when the state file is written.

use super::support::*;

/// Advances the time with no call, and returns in how many seconds the worker was awake.
fn run_without_load(simulator: &mut Simulator<'_>, duration: DurationMs) -> usize {
    let mut wakeup_count = 0;
    for _ in 0..duration.as_millis() / 1000 {
        simulator.elapsed += SECOND;
        if simulator.hosts[FIRST].is_worker_due(simulator.read_clocks(FIRST)) {
            wakeup_count += 1;
        }
        simulator.run_until_idle();
    }
    wakeup_count
}

#[test]
fn crash_loop_causes_no_lead() {
    for fixed_id in [None, Some(0)] {
        let memory = Arena::new();
        let mut simulator = Simulator::new(&memory, build_config(1, fixed_id, DEFAULTS), 1);
        simulator.add_host(NO_SKEW);
        for _ in 0..200 {
            assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);
            simulator.kill_host(FIRST);
            simulator.elapsed += MILLISECOND * 50;
            simulator.start_host(FIRST);
        }
    }
}

#[test]
fn idle_server_wakes_and_writes_only_for_renewals() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 0);
    run_without_load(&mut simulator, MINUTE * 2);
    let before = simulator.get_status(FIRST).counters;
    assert_eq!(run_without_load(&mut simulator, HOUR), 60);
    let after = simulator.get_status(FIRST).counters;
    assert_eq!(after.renewal_count - before.renewal_count, 60);
    assert_eq!(after.state_write_count - before.state_write_count, 60);
    assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);
    assert_eq!(
        simulator.get_status(FIRST).counters.state_write_count,
        after.state_write_count + 1
    );
}

#[test]
fn slow_clock_does_not_trigger_clock_recovery() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 2);
    let slot = get_slot(&mut simulator, FIRST);
    simulator.set_clock_skew(FIRST, HOUR * -5);
    simulator.run_with_load(MINUTE * 5);
    assert_eq!(get_slot(&mut simulator, FIRST), slot);
    assert_logged!(simulator.hosts[FIRST], LogEvent::ClockSkew { .. });
}

#[test]
fn new_fixed_id_recovers_from_fast_clock() {
    let memory = Arena::new();
    let mut simulator = Simulator::new(&memory, build_config(1, Some(0), DEFAULTS), 1);
    simulator.add_host(HOUR * 9000);
    simulator.run_with_load(SECOND);
    simulator.set_clock_skew(FIRST, NO_SKEW);
    assert!(measure_lead(&mut simulator, FIRST) > HOUR);
    simulator.kill_host(FIRST);
    simulator.config = build_config(1, Some(1), DEFAULTS);
    simulator.hosts[FIRST].last_id = None;
    simulator.start_host(FIRST);
    assert!(measure_lead(&mut simulator, FIRST) < SECOND * 10);
}

#[test]
fn crash_loop_after_step_back_does_not_increase_lead() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    simulator.set_clock_skew(FIRST, -MINUTE);
    for _ in 0..200 {
        assert!(measure_lead(&mut simulator, FIRST) <= MINUTE + SECOND * 3);
        simulator.kill_host(FIRST);
        simulator.elapsed += MILLISECOND * 50;
        simulator.start_host(FIRST);
    }
}

#[test]
fn fast_clock_without_calls_has_no_lasting_effect() {
    let stop_methods = [stop_host, |simulator: &mut Simulator<'_>, index| {
        simulator.kill_host(index)
    }];
    for fixed_id in [None, Some(0)] {
        for (stop, is_fast_at_start) in stop_methods
            .into_iter()
            .flat_map(|stop| [(stop, true), (stop, false)])
        {
            let memory = Arena::new();
            let mut simulator = Simulator::new(&memory, build_config(0, fixed_id, DEFAULTS), 1);
            simulator.add_host(if is_fast_at_start {
                MINUTE * 30
            } else {
                NO_SKEW
            });
            if !is_fast_at_start {
                simulator.run_with_load(SECOND * 5);
                simulator.run_until_idle();
                simulator.set_clock_skew(FIRST, MINUTE * 30);
            }
            run_without_load(&mut simulator, MINUTE * 2);
            stop(&mut simulator, FIRST);
            simulator.set_clock_skew(FIRST, NO_SKEW);
            simulator.start_host(FIRST);
            assert_eq!(measure_lead(&mut simulator, FIRST), DurationMs::ZERO);
        }
    }
}

#[test]
fn low_traffic_calls_do_not_wait_for_disk() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    for _ in 0..20 {
        for _ in 0..100 {
            simulator.elapsed += MILLISECOND * 100;
            simulator.run_until_idle();
        }
        assert!(simulator.try_generate(FIRST, 1).is_some());
    }
}

#[test]
fn mass_reboot_of_mostly_reserved_pool_reports_lead() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 5);
    for _ in 1..17 {
        simulator.add_host(NO_SKEW);
        simulator.run_until_idle();
    }
    simulator.run_with_load(SECOND * 90);
    assert_logged!(
        simulator.hosts[16],
        LogEvent::PoolMostlyReserved {
            reserved_count: 17,
            ..
        }
    );
    (0..17).for_each(|index| simulator.simulate_power_loss(index));
    simulator.expire_unresponsive_sessions();
    (0..17).for_each(|index| simulator.start_host(index));
    simulator.run_with_load(SECOND * 3);
    let mut ahead_count = 0;
    for index in 0..17 {
        let is_ahead = measure_lead(&mut simulator, index) > DurationMs::ZERO;
        assert_eq!(
            get_error_kind(&simulator, index),
            is_ahead.then_some(ErrorKind::ClockLead)
        );
        ahead_count += usize::from(is_ahead);
    }
    assert_eq!(ahead_count, 2);
}
