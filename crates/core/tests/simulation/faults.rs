//! The faults that a random schedule can inject.

use fastrand::Rng;
use snowflake_core::config::{LeaseConfig, Mode};
use snowflake_core::time::DurationMs;
use strum::EnumIter;

use crate::legacy::LegacyServer;
use crate::simulator::{DiskImage, Simulator};
use crate::store::SimulatedStore;
use crate::store_faults::{add_misdirected_clone, lose_store_data, share_token};
use crate::{HOUR, MILLISECOND, SECOND};

pub const MAX_HOSTS: usize = 4;
/// The limit, for one schedule, on the faults that take hundreds of steps.
const MAX_SLOW_FAULTS: u32 = 2;
/// With a fixed worker id, the other hosts are clones that must refuse.
const PRIMARY: usize = 0;
/// A backoff, and the registration periods after a reconnection and after a loss of data.
const RECOVERY_SECONDS: u32 = 22;

#[derive(Clone, Copy, PartialEq, EnumIter)]
pub enum Fault {
    KillWorker,
    KillHost,
    PowerLoss,
    Shutdown,
    Suspend,
    FailDisk,
    StepClock,
    Reload,
    Partition,
    Disconnect,
    ExpireSession,
    DeliverDelayedWrite,
    Clone,
    Restore,
    Redeploy,
    TruncateStateFile,
    DeleteStateFile,
    Promote,
    Misdirect,
    EmptyStore,
    RollBackStore,
    ShareToken,
    RunLegacyServer,
}

impl Fault {
    pub fn applies_to(self, mode: Mode) -> bool {
        use Fault::*;
        match self {
            KillWorker | KillHost | PowerLoss | Shutdown | Suspend | FailDisk | StepClock
            | Reload | Clone | DeleteStateFile => true,
            Promote => mode == Mode::Fixed,
            Partition | Disconnect | ExpireSession | DeliverDelayedWrite | Restore | Redeploy
            | TruncateStateFile | Misdirect | EmptyStore | RollBackStore | ShareToken
            | RunLegacyServer => mode.has_store(),
        }
    }

    /// After a loss of data, only the clock separates new IDs from those of stopped servers.
    pub fn needs_steady_clocks(self) -> bool {
        matches!(self, Self::EmptyStore | Self::RollBackStore)
    }
}

pub fn choose_lease_config(rng: &mut Rng) -> LeaseConfig {
    LeaseConfig {
        duration: rng.choice([SECOND * 2, SECOND * 10, HOUR]).unwrap(),
        max_lead: DurationMs::from_millis(rng.choice([0, 5, 200, 5000]).unwrap()),
    }
}

pub fn choose_clock_skew(rng: &mut Rng, max_skew: DurationMs) -> DurationMs {
    DurationMs::from_millis(rng.i64(-max_skew.as_millis()..=max_skew.as_millis()))
}

#[derive(Default)]
pub struct FaultInjector {
    disk_backups: Vec<DiskImage>,
    store_backup: Option<SimulatedStore>,
    slow_fault_count: u32,
    pub legacy_server: LegacyServer,
}

impl FaultInjector {
    pub fn inject_fault(&mut self, simulator: &mut Simulator<'_>, fault: Fault, index: usize) {
        let host = &mut simulator.hosts[index];
        match fault {
            Fault::KillWorker => simulator.kill_worker(index),
            Fault::KillHost => simulator.kill_host(index),
            Fault::PowerLoss => simulator.simulate_power_loss(index),
            Fault::Shutdown => simulator.request_shutdown(index),
            Fault::Suspend => host.is_suspended = true,
            Fault::FailDisk => host.is_disk_failing = true,
            Fault::StepClock => {
                let max_skew =
                    simulator
                        .rng
                        .choice([MILLISECOND * 10, SECOND * 10, HOUR * 2, HOUR * 9000]);
                let clock_skew = choose_clock_skew(&mut simulator.rng, max_skew.unwrap());
                simulator.set_clock_skew(index, clock_skew);
            }
            Fault::Reload => {
                let config = choose_lease_config(&mut simulator.rng);
                simulator.reload_config(index, config);
            }
            Fault::Partition => host.is_partitioned = true,
            Fault::Disconnect => simulator.disconnect_host(index),
            Fault::ExpireSession => {
                if let Some(session) = simulator.rng.choice(simulator.store.sessions.clone()) {
                    simulator.store.expire_session(session);
                }
            }
            Fault::DeliverDelayedWrite => {
                if let Some((session, changes)) = simulator.store.delayed_writes.pop() {
                    simulator
                        .store
                        .apply_changes(session, &changes, simulator.get_true_time());
                }
            }
            Fault::Clone => {
                let has_state_file = host.disk.file.is_some();
                // Before its first write, a server with a fixed id is like any new server with that id.
                if simulator.hosts.len() < MAX_HOSTS
                    && (has_state_file || simulator.config.get_mode().has_store())
                {
                    simulator.add_clone(index);
                }
            }
            Fault::Restore => {
                let backup = self.take_and_choose_backup(simulator, index);
                simulator.replace_data_directory(index, &backup);
            }
            Fault::Redeploy => simulator.replace_data_directory(index, &DiskImage::default()),
            Fault::TruncateStateFile => {
                let mut image = simulator.take_image(index);
                if let Some(file) = &mut image.disk.file {
                    file.text
                        .truncate(simulator.rng.usize(..file.text.len().max(1)));
                }
                simulator.replace_data_directory(index, &image);
            }
            Fault::DeleteStateFile => delete_state_file(simulator, index),
            Fault::Promote => {
                let backup = self.take_and_choose_backup(simulator, PRIMARY);
                promote_standby(simulator, &backup);
            }
            Fault::Misdirect => add_misdirected_clone(simulator, index),
            Fault::EmptyStore => self.lose_store_data(simulator, &SimulatedStore::default(), index),
            Fault::RollBackStore => match self.store_backup.take() {
                Some(backup) => self.lose_store_data(simulator, &backup, index),
                None => self.store_backup = Some(simulator.store.clone()),
            },
            Fault::ShareToken => {
                if self.take_slow_fault_token() {
                    share_token(simulator, index);
                }
            }
            Fault::RunLegacyServer => self.legacy_server.run_step(simulator),
        }
    }

    fn take_and_choose_backup(&mut self, simulator: &mut Simulator<'_>, index: usize) -> DiskImage {
        self.disk_backups.push(simulator.take_image(index));
        simulator.rng.choice(&self.disk_backups).unwrap().clone()
    }

    fn lose_store_data(
        &mut self,
        simulator: &mut Simulator<'_>,
        backup: &SimulatedStore,
        index: usize,
    ) {
        if self.take_slow_fault_token() {
            // Release 0.1.0 has no protection against this fault.
            self.legacy_server.stop(simulator);
            lose_store_data(simulator, backup, index);
        }
    }

    fn take_slow_fault_token(&mut self) -> bool {
        self.slow_fault_count += 1;
        self.slow_fault_count <= MAX_SLOW_FAULTS
    }
}

fn delete_state_file(simulator: &mut Simulator<'_>, index: usize) {
    // The mark in the data identifies a copy only after the first complete write.
    let is_fixed = simulator.config.get_mode() == Mode::Fixed;
    if is_fixed && simulator.hosts[index].disk.load_data_mark().is_none() {
        return;
    }
    simulator.kill_host(index);
    let host = &mut simulator.hosts[index];
    host.disk.file = None;
    host.disk.sync_directory();
    host.is_misdirected = false;
    if is_fixed {
        host.accuracy.handle_lost_state_file();
    } else {
        host.last_id = None;
    }
}

/// Replaces the primary with a standby that has all its data, and the state file of `base_backup`.
/// IDs must continue to increase.
fn promote_standby(simulator: &mut Simulator<'_>, base_backup: &DiskImage) {
    let mut image = simulator.take_image(PRIMARY);
    image.disk.file.clone_from(&base_backup.disk.file);
    let last_id = simulator.hosts[PRIMARY].last_id;
    simulator.replace_data_directory(PRIMARY, &image);
    let host = &mut simulator.hosts[PRIMARY];
    host.last_id = last_id;
    host.accuracy.handle_lost_state_file();
    host.promotion_count += 1;
    host.is_promoted_standby = true;
    simulator.start_host(PRIMARY);
}

/// Ends every fault, and runs without load until the hosts have had time to recover.
pub fn clear_all_faults(simulator: &mut Simulator<'_>) {
    for index in 0..simulator.hosts.len() {
        correct_store_address(simulator, index);
        let host = &mut simulator.hosts[index];
        host.is_suspended = false;
        host.is_partitioned = false;
        host.is_disk_failing = false;
    }
    for _ in 0..RECOVERY_SECONDS {
        (0..simulator.hosts.len()).for_each(|index| simulator.start_host(index));
        // A promoted standby that stopped before its first write is a copy.
        if simulator.hosts[PRIMARY].start_error.is_some() {
            simulator.confirm_identity(PRIMARY);
        }
        simulator.expire_unresponsive_sessions();
        simulator.elapsed += SECOND;
        simulator.run_until_idle();
    }
}

fn correct_store_address(simulator: &mut Simulator<'_>, index: usize) {
    if simulator.hosts[index].is_misdirected {
        simulator.disconnect_host(index);
        simulator.hosts[index].is_misdirected = false;
    }
}

/// Ends one fault of the host, or starts the host.
pub fn clear_fault(simulator: &mut Simulator<'_>, index: usize) {
    let host = &mut simulator.hosts[index];
    match simulator.rng.u8(..7) {
        0 => host.is_suspended = false,
        1 => host.is_partitioned = false,
        2 => host.is_disk_failing = false,
        3 => correct_store_address(simulator, index),
        _ => simulator.start_host(index),
    }
}
