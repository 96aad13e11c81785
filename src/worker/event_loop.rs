//! Drives one lease state machine from its start to its shutdown.

use std::fmt::Display;

use snowflake_core::config::Config;
use snowflake_core::error::{Error, ErrorKind, Result};
use snowflake_core::lease::{LeaseAction, LeaseStateMachine, LogEvent, ServerRole, StartupInput};
use snowflake_core::record::StateFileRecord;
use snowflake_core::store::Snapshot;
use snowflake_core::time::{ClockReading, DurationMs};
use snowflake_core::worker_list::build_worker_list;

use super::config_loader::ConfigLoader;
use super::status_publisher::StatusPublisher;
use super::store_thread::{StoreCommand, StoreMessage, StoreThreadHandle};
use super::{data_mark, state_file};
use crate::pg::{bgworker, clock, latch, recovery};
use crate::shared::request_counter::RequestNumber;
use crate::shared::state::SharedState;
use crate::shared::worker_list::write_worker_list;

/// No signal announces a promotion.
const PROMOTION_POLL_INTERVAL: DurationMs = DurationMs::from_secs(1);

pub struct WorkerEventLoop {
    shared: &'static SharedState,
    config: Config,
    machine: LeaseStateMachine<'static>,
    /// `None` with a fixed worker id.
    store_thread: Option<StoreThreadHandle>,
    /// The last request for the worker list that was sent to the store thread.
    forwarded_request: Option<RequestNumber>,
    /// The last confirmation that was passed to the state machine.
    applied_confirmation: Option<RequestNumber>,
    is_standby: bool,
}

impl WorkerEventLoop {
    pub fn new(shared: &'static SharedState, config: Config, input: StartupInput) -> Result<Self> {
        let is_standby = matches!(input.role, ServerRole::Standby);
        let machine =
            LeaseStateMachine::new(&shared.generator, &config, input, clock::read_clocks())?;
        let store_thread = config
            .get_store()
            .cloned()
            .map(StoreThreadHandle::spawn)
            .transpose()
            .map_err(worker_start_error)?;
        Ok(Self {
            shared,
            config,
            machine,
            store_thread,
            forwarded_request: None,
            applied_confirmation: None,
            is_standby,
        })
    }

    pub fn run(mut self, publisher: &mut StatusPublisher, loader: &mut ConfigLoader) {
        loop {
            if bgworker::is_shutdown_requested() {
                self.machine.handle_shutdown_request(clock::read_clocks());
            }
            if loader.process_reload_request() {
                publisher.set_settings_error(loader.get_reload_error());
                self.apply_config(loader.get_config().expect("a configuration was accepted"));
            }
            self.detect_promotion();
            self.receive_store_messages(publisher);
            self.apply_confirmation(publisher);
            let now = clock::read_clocks();
            match self.machine.poll_action(now) {
                Some(LeaseAction::Save(record)) => {
                    let result = self.save_record(&record).map(|()| record);
                    self.machine
                        .handle_save_result(result, clock::read_clocks());
                }
                Some(LeaseAction::Send(request)) => {
                    self.send_command(StoreCommand::Request(request))
                }
                Some(LeaseAction::Log(LogEvent::UnreadableNode(error))) => {
                    publisher.record_error(&error, "The worker id is skipped.");
                }
                Some(LeaseAction::Log(event @ LogEvent::PoolCreated(_))) => {
                    pgrx::log!("snowflake: {event}")
                }
                Some(LeaseAction::Log(event)) => pgrx::warning!("snowflake: {event}"),
                Some(LeaseAction::Exit) => return,
                None => {
                    self.publish_status(publisher, now);
                    self.wait_for_event(now);
                    continue;
                }
            }
            self.publish_status(publisher, clock::read_clocks());
        }
    }

    fn save_record(&self, record: &StateFileRecord) -> Result<()> {
        if !record.is_unused {
            self.shared.fix_layout(&record.layout);
        }
        state_file::save_state(record)?;
        if self.config.get_fixed_slot().is_some() {
            data_mark::save_data_mark(record)?;
        }
        Ok(())
    }

    fn apply_confirmation(&mut self, publisher: &mut StatusPublisher) {
        let Some(request) = self.shared.confirmation_requests.get_pending_request() else {
            return;
        };
        let now = clock::read_clocks();
        if self.applied_confirmation.replace(request) != Some(request) {
            self.machine.handle_confirmation(now);
        }
        if !self.machine.is_confirmation_pending() {
            self.publish_status(publisher, now);
            self.shared.confirmation_requests.complete_request(request);
        }
    }

    fn wait_for_event(&self, polled_at: ClockReading) {
        let deadline = self.machine.poll_timeout(polled_at);
        let timeout = deadline.map(|deadline| deadline - clock::read_monotonic_clock());
        let promotion_timeout = self.is_standby.then_some(PROMOTION_POLL_INTERVAL);
        let timeout = timeout.into_iter().chain(promotion_timeout).min();
        latch::wait_for_event(
            timeout,
            self.store_thread
                .as_ref()
                .map(StoreThreadHandle::wakeup_socket),
        );
    }

    fn apply_config(&mut self, config: Config) {
        let now = clock::read_clocks();
        if !config.keeps_lease_of(&self.config) {
            // The next event loop starts above the last ID of this one.
            self.machine.handle_shutdown_request(now);
        } else if config != self.config {
            if let Some(store) = config.get_store() {
                self.send_command(StoreCommand::Reconfigure(store.clone()));
            }
            self.machine.handle_reload(&config, now);
            self.config = config;
        }
    }

    fn detect_promotion(&mut self) {
        if self.is_standby
            && let ServerRole::Primary { was_promoted, .. } = recovery::get_server_role()
        {
            self.is_standby = false;
            if was_promoted {
                self.machine.handle_promotion(clock::read_clocks());
            }
        }
    }

    fn send_command(&self, command: StoreCommand) {
        if let Some(store_thread) = &self.store_thread {
            store_thread.send_command(command);
        }
    }

    fn receive_store_messages(&mut self, publisher: &mut StatusPublisher) {
        while let Some(message) = self
            .store_thread
            .as_mut()
            .and_then(StoreThreadHandle::try_receive_message)
        {
            match message {
                StoreMessage::Event(event) => {
                    // The event can be a read of this server's own store.
                    self.detect_promotion();
                    self.machine.handle_event(event, clock::read_clocks())
                }
                StoreMessage::WorkerList(request, snapshot) => {
                    self.complete_worker_list(request, &snapshot, publisher);
                }
            }
        }
    }

    fn complete_worker_list(
        &self,
        request: RequestNumber,
        snapshot: &Snapshot,
        publisher: &mut StatusPublisher,
    ) {
        match write_worker_list(&build_worker_list(snapshot)) {
            Ok(()) => self.shared.worker_list_requests.complete_request(request),
            Err(error) => {
                publisher.record_error(&error, "The view snowflake_workers is not available.")
            }
        }
    }

    fn publish_status(&mut self, publisher: &mut StatusPublisher, now: ClockReading) {
        if self.machine.is_shutting_down() {
            return;
        }
        let status = self.machine.get_status(now);
        // Reset first. Otherwise a call could see an expired timer and a status with no error.
        if status.can_generate {
            self.shared.wait_timer.reset();
        }
        if status.is_connected {
            self.forward_worker_list_request();
        }
        publisher.publish_status(status, Some(self.config.get_mode()));
    }

    fn forward_worker_list_request(&mut self) {
        if let Some(request) = self.shared.worker_list_requests.get_pending_request()
            && self.forwarded_request != Some(request)
        {
            self.forwarded_request = Some(request);
            self.send_command(StoreCommand::ListWorkers(request));
        }
    }
}

fn worker_start_error(cause: impl Display) -> Error {
    Error::new(
        ErrorKind::WorkerUnavailable,
        format!("The background worker could not start: {cause}."),
        "Check the limits on processes, open files and memory. The background worker retries.",
    )
}
