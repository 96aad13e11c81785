//! A model of one server: its disk, clock, shared memory and background worker.

use fastrand::Rng;
use snowflake_core::error::{Error, ErrorKind};
use snowflake_core::generator::Generator;
use snowflake_core::layout::{Id, WorkerSlot};
use snowflake_core::lease::{LeaseAction, LeaseStateMachine, LogEvent};
use snowflake_core::record::{StateFileRecord, Token};
use snowflake_core::store::{StoreEvent, StoreResponse};
use snowflake_core::time::{ClockReading, DurationMs, MonotonicMs};

use crate::accuracy::AccuracyChecker;
use crate::backend::{BACKEND_COUNT, SimulatedBackend};
use crate::disk::SimulatedDisk;
use crate::store::SimulatedConnection;

#[derive(Default)]
pub struct SimulatedHost<'a> {
    pub disk: SimulatedDisk,
    /// The host's clock minus the true time.
    pub clock_skew: DurationMs,
    pub is_partitioned: bool,
    pub is_suspended: bool,
    pub is_disk_failing: bool,
    /// `None` while PostgreSQL is stopped.
    pub generator: Option<&'a Generator>,
    pub backends: [SimulatedBackend; BACKEND_COUNT],
    pub worker: Option<SimulatedWorker<'a>>,
    pub log_events: Vec<LogEvent>,
    /// The next ID must be above this one.
    pub last_id: Option<Id>,
    pub accuracy: AccuracyChecker,
    /// Whether the host is configured with the address of the wrong store.
    pub is_misdirected: bool,
    /// Whether the store that the host reaches is in its own data.
    pub is_own_store: bool,
    pub promotion_count: u32,
    pub is_promoted_standby: bool,
    /// Why the last start of the background worker failed.
    pub start_error: Option<ErrorKind>,
    /// Identifies the range of the current claim to the uniqueness checker.
    pub range_number: u64,
    /// The slot of that claim.
    pub own_slot: Option<WorkerSlot>,
}

pub struct SimulatedWorker<'a> {
    pub machine: LeaseStateMachine<'a>,
    pub connection: SimulatedConnection,
    activity: WorkerActivity,
    /// The token of the last record that this process made durable.
    durable_token: Option<Token>,
}

enum WorkerActivity {
    Running,
    /// The worker polls again only after an event, a wake-up or the deadline, like the real one.
    Sleeping {
        deadline: Option<MonotonicMs>,
    },
    Saving(StateFileRecord, SaveStep),
}

enum SaveStep {
    Rename,
    SyncDirectory,
    ReportResult,
}

pub enum WorkerStep {
    Idle,
    Progressed,
    Logged(LogEvent),
    Exited,
}

impl<'a> SimulatedWorker<'a> {
    pub fn new(machine: LeaseStateMachine<'a>) -> Self {
        Self {
            machine,
            connection: SimulatedConnection::default(),
            activity: WorkerActivity::Running,
            durable_token: None,
        }
    }

    /// The real worker handles no signal during a write.
    pub fn is_saving(&self) -> bool {
        matches!(self.activity, WorkerActivity::Saving(..))
    }

    pub fn wake(&mut self) {
        if !self.is_saving() {
            self.activity = WorkerActivity::Running;
        }
    }

    fn poll_machine(&mut self, now: ClockReading) -> WorkerStep {
        match self.machine.poll_action(now) {
            None => {
                let deadline = self.machine.poll_timeout(now);
                assert!(
                    deadline.is_none_or(|time| time > now.monotonic),
                    "progress: busy loop"
                );
                self.activity = WorkerActivity::Sleeping { deadline };
                return WorkerStep::Idle;
            }
            Some(LeaseAction::Save(record)) => {
                self.activity = WorkerActivity::Saving(record, SaveStep::Rename)
            }
            Some(LeaseAction::Send(request)) => self.connection.send_request(request),
            Some(LeaseAction::Log(event)) => return WorkerStep::Logged(event),
            Some(LeaseAction::Exit) => return WorkerStep::Exited,
        }
        WorkerStep::Progressed
    }
}

impl SimulatedHost<'_> {
    /// Whether the background worker is awake, or has reached its deadline.
    pub fn is_worker_due(&self, now: ClockReading) -> bool {
        self.worker
            .as_ref()
            .is_some_and(|worker| match worker.activity {
                WorkerActivity::Sleeping { deadline } => {
                    deadline.is_some_and(|time| now.monotonic >= time)
                }
                WorkerActivity::Running | WorkerActivity::Saving(..) => true,
            })
    }

    pub fn run_worker_step(&mut self, now: ClockReading, rng: &mut Rng) -> WorkerStep {
        let is_due = self.is_worker_due(now);
        let Some(worker) = self.worker.as_mut().filter(|_| !self.is_suspended) else {
            return WorkerStep::Idle;
        };
        match std::mem::replace(&mut worker.activity, WorkerActivity::Running) {
            WorkerActivity::Saving(..) if self.is_disk_failing => {
                let error = Error::new(ErrorKind::FileAccessFailed, "simulated", "");
                worker.machine.handle_save_result(Err(error), now);
            }
            WorkerActivity::Saving(record, SaveStep::Rename) => {
                self.disk.replace_file(&record);
                worker.activity = WorkerActivity::Saving(record, SaveStep::SyncDirectory);
            }
            WorkerActivity::Saving(record, SaveStep::SyncDirectory) => {
                self.disk.sync_directory();
                self.disk.write_data_mark(&record);
                worker.activity = WorkerActivity::Saving(record, SaveStep::ReportResult);
            }
            WorkerActivity::Saving(record, SaveStep::ReportResult) => {
                let token = record.reservation.map(|reservation| reservation.token);
                if token != worker.durable_token {
                    worker.durable_token = token;
                    self.range_number = rng.u64(..);
                    self.own_slot = Some(record.slot);
                }
                worker.machine.handle_save_result(Ok(record), now);
            }
            _ if let Some(mut event) = worker.connection.events.pop_front() => {
                if let StoreEvent::Response(StoreResponse::Read(snapshot)) = &mut event {
                    snapshot.is_own_store = self.is_own_store;
                }
                worker.machine.handle_event(event, now);
            }
            WorkerActivity::Sleeping { deadline } if !is_due => {
                worker.activity = WorkerActivity::Sleeping { deadline };
                return WorkerStep::Idle;
            }
            WorkerActivity::Running | WorkerActivity::Sleeping { .. } => {
                return worker.poll_machine(now);
            }
        }
        WorkerStep::Progressed
    }
}
