//! Random schedules of faults. `SEED` repeats one schedule, and `SCHEDULES` sets how many run.

use std::panic::catch_unwind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use snowflake_core::config::Mode;
use snowflake_core::error::ErrorKind;
use snowflake_core::time::DurationMs;
use strum::IntoEnumIterator;
use typed_arena::Arena;

use crate::faults::{
    Fault, FaultInjector, choose_clock_skew, choose_lease_config, clear_all_faults, clear_fault,
};
use crate::simulator::{Simulator, build_config};
use crate::{HOUR, MILLISECOND, MINUTE, SECOND};

const ROUND_COUNT: usize = 120;

#[test]
fn ids_are_unique_ordered_and_accurate_under_random_faults() {
    let read_variable = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().unwrap())
    };
    let seeds = match read_variable("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..read_variable("SCHEDULES").unwrap_or(10_000),
    };
    let thread_count = std::thread::available_parallelism().unwrap().get();
    let borrowing_count = &AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for thread_index in 0..thread_count {
            let thread_seeds = seeds.clone().skip(thread_index).step_by(thread_count);
            scope.spawn(move || {
                for seed in thread_seeds {
                    let has_borrowed = catch_unwind(|| run_schedule(seed))
                        .unwrap_or_else(|_| panic!("repeat with SEED={seed}"));
                    borrowing_count.fetch_add(has_borrowed.into(), Relaxed);
                }
            });
        }
    });
    let (schedule_count, borrowing_count) = (seeds.count(), borrowing_count.load(Relaxed));
    println!("{schedule_count} schedules passed, {borrowing_count} with borrowed worker ids");
    assert!(borrowing_count >= schedule_count / 50);
}

/// A response waits for hours, while the host's clock is months behind. The time in that response
/// must not make correct IDs look ahead of the store's clock.
#[test]
fn late_response_causes_no_clock_recovery() {
    run_schedule(671_302);
}

/// Returns whether a server used a borrowed slot.
fn run_schedule(seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    let fixed_id = (rng.u8(..8) == 0).then_some(0);
    let config = build_config(rng.u32(0..=2), fixed_id, choose_lease_config(&mut rng));
    let mode = config.get_mode();
    // Each schedule uses a subset of the faults, so that rare sequences of them occur.
    let mut faults: Vec<Fault> = Fault::iter()
        .filter(|fault| fault.applies_to(mode))
        .filter(|_| rng.u8(..5) < 2)
        .collect();
    if faults.contains(&Fault::StepClock) {
        faults.retain(|fault| !fault.needs_steady_clocks());
    }
    let fault_interval = rng.u32(4..40);
    let has_bursts = rng.u8(..3) == 0;

    let shared_memory = Arena::new();
    let mut simulator = Simulator::new(&shared_memory, config, rng.u64(..));
    let host_count = if fixed_id.is_some() {
        1
    } else {
        rng.usize(1..=3)
    };
    let max_skew = if faults.contains(&Fault::StepClock) {
        SECOND * 5
    } else {
        DurationMs::ZERO
    };
    for _ in 0..host_count {
        simulator.add_host(choose_clock_skew(&mut rng, max_skew));
    }
    if has_bursts {
        // A new pool lends nothing.
        simulator.run_until_idle();
        simulator.elapsed += SECOND * 10;
    }
    let mut injector = FaultInjector::default();
    for _ in 0..ROUND_COUNT {
        simulator.elapsed += choose_round_duration(&mut rng);
        for _ in 0..rng.usize(..20) {
            let index = rng.usize(..simulator.hosts.len());
            if rng.u32(..fault_interval) > 0 {
                run_random_step(&mut simulator, index, has_bursts);
            } else if let Some(fault) = rng.choice(&faults) {
                injector.inject_fault(&mut simulator, *fault, index);
            }
        }
        if rng.u8(..8) == 0 {
            simulator.expire_unresponsive_sessions();
        }
    }
    injector.legacy_server.stop(&mut simulator);
    assert_hosts_recover(&mut simulator);
    simulator.uniqueness.count_borrowed_blocks() > 0
}

/// Usually short, so that requests overlap, and occasionally longer than any lease.
fn choose_round_duration(rng: &mut Rng) -> DurationMs {
    let max_duration = match rng.u8(..100) {
        0..40 => MILLISECOND * 2,
        40..85 => MILLISECOND * 200,
        85..97 => SECOND * 3,
        97..99 => MINUTE * 2,
        _ => HOUR * 3,
    };
    DurationMs::from_millis(rng.i64(0..max_duration.as_millis()))
}

fn run_random_step(simulator: &mut Simulator<'_>, index: usize, has_bursts: bool) {
    match simulator.rng.u8(..10) {
        0..4 => {
            simulator.step_worker(index);
        }
        4..7 => {
            simulator.step_connection(index);
        }
        7 => clear_fault(simulator, index),
        _ if has_bursts && simulator.rng.u8(..4) == 0 => {
            simulator.generate_burst(index, 12);
            // A loan takes about ten steps, which a fault can thus interrupt.
            for _ in 0..simulator.rng.u8(..12) {
                simulator.step_worker(index);
                simulator.step_connection(index);
            }
        }
        _ => {
            let max_count = simulator.rng.usize(1..=8);
            simulator.try_generate(index, max_count);
        }
    }
}

/// Within seconds after the faults end, every host generates IDs, as far as there are slots.
fn assert_hosts_recover(simulator: &mut Simulator<'_>) {
    let host_count = simulator.hosts.len();
    clear_all_faults(simulator);
    let slot_count = match simulator.config.get_mode() {
        Mode::Fixed => 1,
        Mode::ZooKeeper | Mode::Postgres => simulator.config.layout.worker_count() as usize,
    };
    let expected_count = host_count.min(slot_count);
    let is_healthy = |index: &usize| {
        simulator.generate_id(*index).is_some()
            && simulator
                .get_status(*index)
                .error
                .is_none_or(|error| error.kind == ErrorKind::ClockLead)
    };
    let healthy_count = (0..host_count).filter(is_healthy).count();
    let statuses = (0..host_count)
        .filter(|index| simulator.hosts[*index].worker.is_some())
        .map(|index| (simulator.read_clocks(index), simulator.get_status(index)));
    assert_eq!(
        healthy_count,
        expected_count,
        "progress: {:?}",
        Vec::from_iter(statuses)
    );
}
