//! Runs the hosts and the store, and checks every ID for uniqueness, order and accuracy.

use std::cell::Cell;

use fastrand::Rng;
use snowflake_core::config::{Config, LeaseConfig, RawSettings};
use snowflake_core::generator::{GenerateError, Generator};
use snowflake_core::layout::{Id, IdFields};
use snowflake_core::lease::{
    LeaseStateMachine, LeaseStatus, LogEvent, ServerRole, StartupInput, StoredState,
};
use snowflake_core::record::{NodeName, PoolId, PoolRecord};
use snowflake_core::store::NodeChange;
use snowflake_core::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};
use typed_arena::Arena;

use crate::accuracy::AccuracyChecker;
use crate::backend::BACKEND_COUNT;
use crate::disk::SimulatedDisk;
use crate::host::{SimulatedHost, SimulatedWorker, WorkerStep};
use crate::store::{SessionId, SimulatedStore};
use crate::uniqueness::UniquenessChecker;
use crate::{MILLISECOND, SECOND};

const START_TIME: UnixMs = UnixMs(1_800_000_000_000);

pub fn build_config(worker_bits: u32, fixed_id: Option<u32>, lease: LeaseConfig) -> Config {
    let settings = RawSettings {
        zookeeper: if fixed_id.is_some() { "" } else { "host" }.into(),
        zookeeper_root: "/snowflake".into(),
        datacenter_id: "0".into(),
        worker_id: fixed_id.map_or(String::new(), |id| id.to_string()),
        layout: format!("worker={worker_bits},sequence=3"),
        lease,
        session_timeout: SECOND * 5,
        ..RawSettings::default()
    };
    Config::from_settings(&settings).unwrap()
}

/// A backup of a data directory, with the history that explains the lead of its mark.
#[derive(Clone, Default)]
pub struct DiskImage {
    pub disk: SimulatedDisk,
    accuracy: AccuracyChecker,
}

pub struct Simulator<'a> {
    pub config: Config,
    pub hosts: Vec<SimulatedHost<'a>>,
    pub store: SimulatedStore,
    pub elapsed: DurationMs,
    pub rng: Rng,
    /// The store that misdirected hosts reach.
    pub wrong_store: SimulatedStore,
    /// The highest `max_lead` that any host has had.
    highest_max_lead: DurationMs,
    shared_memory: &'a Arena<Generator>,
    pub uniqueness: UniquenessChecker,
}

impl<'a> Simulator<'a> {
    pub fn new(shared_memory: &'a Arena<Generator>, config: Config, seed: u64) -> Self {
        // With the seed of `rng`, hosts would draw the tokens of the 0.1.0 model.
        fastrand::seed(!seed);
        Self {
            highest_max_lead: config.lease.max_lead,
            wrong_store: SimulatedStore::default(),
            config,
            hosts: Vec::new(),
            store: SimulatedStore::default(),
            elapsed: DurationMs::ZERO,
            rng: Rng::with_seed(seed),
            shared_memory,
            uniqueness: UniquenessChecker::default(),
        }
    }

    pub fn get_true_time(&self) -> UnixMs {
        START_TIME + self.elapsed
    }

    pub fn read_clocks(&self, index: usize) -> ClockReading {
        ClockReading {
            wall: self.get_true_time() + self.hosts[index].clock_skew,
            monotonic: MonotonicMs(1000) + self.elapsed,
        }
    }

    pub fn get_status(&self, index: usize) -> LeaseStatus {
        self.hosts[index]
            .worker
            .as_ref()
            .unwrap()
            .machine
            .get_status(self.read_clocks(index))
    }

    /// Starts a new server on an empty data directory.
    pub fn add_host(&mut self, clock_skew: DurationMs) -> usize {
        let image = DiskImage::default();
        self.add_host_from_image(&image, clock_skew)
    }

    /// Starts a new server on a copy of the data directory of `source`.
    pub fn add_clone(&mut self, source: usize) -> usize {
        self.add_host_from_image(&self.take_image(source), self.hosts[source].clock_skew)
    }

    pub fn add_host_from_image(&mut self, image: &DiskImage, clock_skew: DurationMs) -> usize {
        let index = self.hosts.len();
        self.hosts.push(SimulatedHost {
            clock_skew,
            ..SimulatedHost::default()
        });
        self.replace_data_directory(index, image);
        self.start_host(index);
        index
    }

    pub fn create_wrong_pool(&mut self) {
        let pool = PoolRecord {
            id: PoolId(1),
            provisional_for: None,
            replaced_id: None,
            recovery_id: None,
            borrow_delay: None,
        };
        let change = NodeChange::Create {
            name: NodeName::Pool,
            data: pool.encode(),
        };
        let session = self.wrong_store.open_session();
        self.wrong_store
            .apply_changes(session, &[change], self.get_true_time());
    }

    pub fn take_image(&self, index: usize) -> DiskImage {
        DiskImage {
            disk: self.hosts[index].disk.clone(),
            accuracy: self.hosts[index].accuracy,
        }
    }

    /// The server's IDs can decrease afterwards, but must not repeat.
    pub fn replace_data_directory(&mut self, index: usize, image: &DiskImage) {
        self.kill_host(index);
        let host = &mut self.hosts[index];
        host.disk = image.disk.copy_to_directory(self.rng.u64(..));
        host.last_id = None;
        host.is_misdirected = false;
        host.accuracy = image.accuracy;
        host.accuracy.handle_new_clock(host.clock_skew);
    }

    pub fn set_clock_skew(&mut self, index: usize, clock_skew: DurationMs) {
        let previous_clock = self.read_clocks(index).wall;
        let host = &mut self.hosts[index];
        if clock_skew < host.clock_skew {
            host.accuracy.handle_step_back(previous_clock);
        } else if self.uniqueness.get_max_time() > Some(previous_clock) {
            host.accuracy.handle_step_toward_counter();
        }
        host.clock_skew = clock_skew;
        host.accuracy.handle_new_clock(clock_skew);
    }

    /// Starts PostgreSQL, or only its background worker.
    pub fn start_host(&mut self, index: usize) {
        self.start_worker(index, false);
    }

    fn start_worker(&mut self, index: usize, is_confirmed: bool) {
        let now = self.read_clocks(index);
        let host = &mut self.hosts[index];
        if host.worker.is_some() {
            return;
        }
        let generator = *host
            .generator
            .get_or_insert_with(|| self.shared_memory.alloc(Generator::default()));
        let input = StartupInput {
            stored_state: host.disk.load_state(),
            role: ServerRole::Primary {
                timeline: 1 + host.promotion_count,
                was_promoted: host.is_promoted_standby,
            },
            data_mark: host
                .disk
                .load_data_mark()
                .filter(|_| self.config.get_fixed_slot().is_some()),
            is_confirmed,
            draw_random: || fastrand::u64(..),
        };
        let mut is_continuous = input.data_mark.is_none();
        if let StoredState::Valid(record, origin) = &input.stored_state {
            host.accuracy
                .handle_start_time(record.high_water_mark, now.wall);
            is_continuous =
                origin.is_original() && Some(record.slot) == self.config.get_fixed_slot();
        }
        if let Some(mark) = input.data_mark {
            host.accuracy
                .handle_start_time(mark.high_water_mark, now.wall);
        }
        if self.config.get_fixed_slot().is_some() && (!is_continuous || host.is_promoted_standby) {
            host.accuracy
                .handle_start_time(now.wall + self.config.lease.max_lead, now.wall);
        }
        let result = LeaseStateMachine::new(generator, &self.config, input, now);
        host.start_error = result.as_ref().err().map(|error| error.kind);
        host.worker = result.ok().map(SimulatedWorker::new);
    }

    /// The backends continue to run.
    pub fn kill_worker(&mut self, index: usize) {
        self.disconnect_host(index);
        self.hosts[index].worker = None;
    }

    pub fn kill_host(&mut self, index: usize) {
        self.kill_worker(index);
        self.hosts[index].generator = None;
        self.hosts[index].backends = Default::default();
        self.hosts[index].is_promoted_standby = false;
    }

    pub fn simulate_power_loss(&mut self, index: usize) {
        self.kill_host(index);
        self.hosts[index].disk.simulate_power_loss(self.rng.u64(..));
    }

    pub fn disconnect_host(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let store = if host.is_misdirected {
            &mut self.wrong_store
        } else {
            &mut self.store
        };
        if let Some(worker) = &mut host.worker {
            worker.connection.disconnect(store);
        }
    }

    pub fn request_shutdown(&mut self, index: usize) {
        self.signal_worker(index, |machine, now| machine.handle_shutdown_request(now));
    }

    pub fn reload_config(&mut self, index: usize, lease: LeaseConfig) {
        self.highest_max_lead = self.highest_max_lead.max(lease.max_lead);
        let config = Config {
            lease,
            ..self.config.clone()
        };
        self.signal_worker(index, |machine, now| machine.handle_reload(&config, now));
    }

    /// Does what `snowflake_confirm_identity()` does.
    pub fn confirm_identity(&mut self, index: usize) {
        self.signal_worker(index, |machine, now| machine.handle_confirmation(now));
        self.start_worker(index, true);
    }

    fn signal_worker(
        &mut self,
        index: usize,
        handle_signal: impl FnOnce(&mut LeaseStateMachine<'a>, ClockReading),
    ) {
        let now = self.read_clocks(index);
        if let Some(worker) = self.hosts[index]
            .worker
            .as_mut()
            .filter(|worker| !worker.is_saving())
        {
            handle_signal(&mut worker.machine, now);
            worker.wake();
        }
    }

    /// A backend requests IDs and does not wait. Checks them all, and returns the last.
    pub fn try_generate(&mut self, index: usize, max_count: usize) -> Option<IdFields> {
        let now = self.read_clocks(index);
        let host = &mut self.hosts[index];
        let generator = host.generator.filter(|_| !host.is_suspended)?;
        let must_wake_worker = Cell::new(false);
        let backend = &host.backends[self.rng.usize(..BACKEND_COUNT)];
        let result = backend.generate_ids(generator, max_count, now, || must_wake_worker.set(true));
        if let Some(worker) = &mut host.worker
            && (must_wake_worker.get() || result == Err(GenerateError::LimitReached))
        {
            worker.wake();
        }
        result
            .ok()?
            .iter()
            .map(|id| self.check_id(index, id))
            .last()
    }

    /// A bulk statement requests up to `block_count` blocks at one instant. Returns how many it got.
    pub fn generate_burst(&mut self, index: usize, block_count: usize) -> usize {
        (0..block_count)
            .map_while(|_| self.try_generate(index, 1000))
            .count()
    }

    /// A backend requests an ID, and waits for the background worker for up to 2.1 s.
    pub fn generate_id(&mut self, index: usize) -> Option<IdFields> {
        for _ in 0..210 {
            if let Some(fields) = self.try_generate(index, 1) {
                return Some(fields);
            }
            self.elapsed += MILLISECOND * 10;
            self.run_until_idle();
        }
        None
    }

    fn check_id(&mut self, index: usize, id: Id) -> IdFields {
        let fields = self.config.layout.decode_id(id).unwrap();
        let clock = self.read_clocks(index).wall;
        let true_time = self.get_true_time();
        let host = &mut self.hosts[index];
        if host.own_slot == Some(fields.slot) {
            self.uniqueness.record_id(host.range_number, id, fields);
        } else {
            self.uniqueness
                .record_borrowed_id(host.range_number, fields);
        }
        assert!(
            Some(id) > host.last_id,
            "order: {id:?} after {:?}",
            host.last_id
        );
        host.last_id = Some(id);
        host.accuracy
            .check_time(fields.time, clock, true_time + self.highest_max_lead);
        fields
    }

    /// Two events relax a check. Each does so for one host, and only as far as its values justify.
    fn handle_log_event(&mut self, index: usize, event: LogEvent) {
        let true_time = self.get_true_time();
        let clock = self.read_clocks(index).wall;
        let host = &mut self.hosts[index];
        match event {
            LogEvent::ClaimedReservedSlot { start_time, .. } => {
                host.accuracy
                    .handle_reserved_claim(start_time, clock, true_time);
            }
            LogEvent::ClockRecovery { start_time, .. } => {
                host.accuracy
                    .assert_lead_can_exceed_hour(self.highest_max_lead);
                host.last_id = Some(Id(self.config.layout.get_last_id_before(start_time)));
            }
            _ => {}
        }
        host.log_events.push(event);
    }

    /// Runs one step of the background worker, and returns whether there was any work.
    pub fn step_worker(&mut self, index: usize) -> bool {
        let now = self.read_clocks(index);
        match self.hosts[index].run_worker_step(now, &mut self.rng) {
            WorkerStep::Idle => return false,
            WorkerStep::Progressed => {}
            WorkerStep::Logged(event) => self.handle_log_event(index, event),
            WorkerStep::Exited => self.kill_host(index),
        }
        true
    }

    /// Runs one step of the store thread, and returns whether there was any work.
    pub fn step_connection(&mut self, index: usize) -> bool {
        let store_clock = self.get_true_time();
        let host = &mut self.hosts[index];
        let store = if host.is_misdirected {
            &mut self.wrong_store
        } else {
            &mut self.store
        };
        match &mut host.worker {
            Some(_) if host.is_suspended => false,
            Some(worker) if host.is_partitioned => worker.connection.disconnect(store),
            Some(worker) => worker.connection.run_step(store, store_clock),
            None => false,
        }
    }

    pub fn expire_unresponsive_sessions(&mut self) {
        let responsive_hosts = self
            .hosts
            .iter()
            .filter(|host| !host.is_suspended && !host.is_partitioned && !host.is_misdirected);
        let live_sessions: Vec<SessionId> = responsive_hosts
            .filter_map(|host| host.worker.as_ref()?.connection.session)
            .collect();
        for session in self.store.sessions.clone() {
            if !live_sessions.contains(&session) {
                self.store.expire_session(session);
            }
        }
    }

    /// Lets every background worker do all that it can at the current instant.
    pub fn run_until_idle(&mut self) {
        for _ in 0..1000 {
            let mut has_progressed = false;
            for index in 0..self.hosts.len() {
                has_progressed |= self.step_worker(index);
                has_progressed |= self.step_connection(index);
            }
            if !has_progressed {
                return;
            }
        }
        panic!("progress: the background workers do not become idle");
    }

    /// Advances the time with no new fault, and requests an ID from every host ten times a second.
    pub fn run_with_load(&mut self, duration: DurationMs) {
        let end = self.elapsed + duration;
        while self.elapsed < end {
            self.elapsed += SECOND / 10;
            self.run_until_idle();
            for index in 0..self.hosts.len() {
                self.try_generate(index, 1);
            }
        }
    }
}
