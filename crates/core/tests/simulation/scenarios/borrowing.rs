//! Bursts that use further worker ids. A block is the 8 IDs of one worker id in one millisecond.

use super::support::*;

/// Requests `blocks_per_ms` blocks in each millisecond, and returns how many were generated.
fn run_burst(
    simulator: &mut Simulator<'_>,
    index: usize,
    blocks_per_ms: usize,
    duration: DurationMs,
) -> usize {
    let mut block_count = 0;
    for _ in 0..duration.as_millis() {
        simulator.elapsed += MILLISECOND;
        block_count += simulator.generate_burst(index, blocks_per_ms);
        simulator.run_until_idle();
    }
    block_count
}

fn count_borrowed(simulator: &Simulator<'_>, index: usize) -> u32 {
    simulator.get_status(index).borrowed_count
}

#[test]
fn burst_borrows_what_it_needs_without_lead_and_returns_it() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 5);
    assert!(run_burst(&mut simulator, FIRST, 5, SECOND * 6) > 29_900);
    assert!(measure_lead(&mut simulator, FIRST) <= MILLISECOND);
    // Twice the load is 10 worker ids, and rounding can add one.
    assert!((9..=10).contains(&count_borrowed(&simulator, FIRST)));
    simulator.run_with_load(SECOND * 4);
    assert_eq!(count_borrowed(&simulator, FIRST), 0);
}

#[test]
fn max_worker_ids_limits_borrowing_also_after_reload() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 5);
    for max_worker_ids in [5, 2, 1] {
        simulator.config.max_worker_ids = max_worker_ids;
        simulator.reload_config(FIRST, DEFAULTS);
        run_burst(&mut simulator, FIRST, 8, SECOND / 10);
        assert_eq!(count_borrowed(&simulator, FIRST), max_worker_ids - 1);
    }
}

#[test]
fn joining_server_gets_borrowed_slot_within_three_seconds() {
    // The clock of the borrower is correct, or far ahead.
    for (clock_skew, expected_count) in [(NO_SKEW, 3), (MINUTE, 0)] {
        let memory = Arena::new();
        let mut simulator = start_first_host(&memory, 2);
        simulator.set_clock_skew(FIRST, clock_skew);
        run_burst(&mut simulator, FIRST, 6, SECOND);
        assert_eq!(count_borrowed(&simulator, FIRST), expected_count);
        let second = simulator.add_host(NO_SKEW);
        let joined_at = simulator.elapsed;
        while simulator.try_generate(second, 1).is_none() {
            run_burst(&mut simulator, FIRST, 6, MILLISECOND * 10);
            assert!(simulator.elapsed - joined_at < SECOND * 3);
        }
        assert_eq!(measure_lead(&mut simulator, second), NO_SKEW);
        for _ in 0..300 {
            run_burst(&mut simulator, FIRST, 6, MILLISECOND * 10);
            simulator.generate_id(second).unwrap();
        }
    }
}

#[test]
fn unreachable_store_leaves_own_slot_and_max_lead() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 2);
    run_burst(&mut simulator, FIRST, 3, SECOND);
    simulator.hosts[FIRST].is_partitioned = true;
    run_burst(&mut simulator, FIRST, 3, SECOND * 6);
    assert_eq!(count_borrowed(&simulator, FIRST), 0);
    assert_eq!(run_burst(&mut simulator, FIRST, 3, SECOND), 1000);
    assert!(measure_lead(&mut simulator, FIRST) > SECOND * 4);
}

#[test]
fn nothing_is_borrowed_for_one_lease_after_store_lost_data() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 1);
    let absent = simulator.add_host(NO_SKEW);
    simulator.run_with_load(SECOND * 30);
    simulator.hosts[absent].is_partitioned = true;
    simulator.store.restore_backup(&Default::default());
    for _ in 0..3 {
        simulator.run_with_load(MINUTE);
        run_burst(&mut simulator, FIRST, 2, SECOND / 10);
        assert_eq!(count_borrowed(&simulator, FIRST), 0);
    }
    simulator.run_with_load(HOUR);
    run_burst(&mut simulator, FIRST, 2, SECOND / 10);
    assert_eq!(count_borrowed(&simulator, FIRST), 1);
}

#[test]
fn new_server_borrows_nothing_in_store_that_was_just_emptied() {
    let memory = Arena::new();
    let mut simulator = start_first_host(&memory, 5);
    simulator.hosts[FIRST].is_partitioned = true;
    simulator.store.restore_backup(&Default::default());
    let second = simulator.add_host(NO_SKEW);
    assert!(run_burst(&mut simulator, second, 2, SECOND) > 0);
    assert_eq!(count_borrowed(&simulator, second), 0);
}
