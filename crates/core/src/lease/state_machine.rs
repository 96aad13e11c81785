//! The entry point of the lease protocol. `handle_*` methods take input, `poll_*` methods give
//! output, and the caller does the I/O.

use super::client::LeaseClient;
use super::fixed;
use super::high_water_mark::HighWaterMarkManager;
use super::shutdown::{ShutdownInput, ShutdownState};
use super::types::{LeaseAction, LeaseStatus, StartupInput, StoredState};
use crate::config::Config;
use crate::error::Result;
use crate::generator::Generator;
use crate::record::StateFileRecord;
use crate::store::StoreEvent;
use crate::time::{ClockReading, MonotonicMs};

pub struct LeaseStateMachine<'g> {
    manager: HighWaterMarkManager<'g>,
    /// `None` with a fixed worker id.
    client: Option<LeaseClient>,
    /// `None` until a shutdown is requested.
    shutdown: Option<ShutdownState>,
}

impl<'g> LeaseStateMachine<'g> {
    /// Closes the generator. Fails if this server must not generate IDs.
    pub fn new(
        generator: &'g Generator,
        config: &Config,
        mut input: StartupInput,
        now: ClockReading,
    ) -> Result<Self> {
        generator.close();
        input.stored_state.check_layout(&config.layout)?;
        if let StoredState::Valid(record, _) = &mut input.stored_state
            && record.layout != config.layout
        {
            record.reservation = None;
        }
        generator.set_layout(&config.layout);
        config.layout.check_clock(now.wall)?;
        if let Some(slot) = config.get_fixed_slot() {
            let manager = fixed::start_fixed_lease(generator, config, slot, &input, now)?;
            return Ok(Self {
                manager,
                client: None,
                shutdown: None,
            });
        }
        let mut manager =
            HighWaterMarkManager::new(generator, config, config.get_lease_scope(), &input);
        let client = LeaseClient::new(config, &input, &mut manager, now);
        Ok(Self {
            manager,
            client: Some(client),
            shutdown: None,
        })
    }

    /// The next action. After `None`, poll again on an event, on a backend's wake-up, or at
    /// [`Self::poll_timeout`].
    pub fn poll_action(&mut self, now: ClockReading) -> Option<LeaseAction> {
        if let Some(event) = self.client.as_mut().and_then(LeaseClient::poll_log_event) {
            return Some(LeaseAction::Log(event));
        }
        if self.is_shutting_down() {
            return self.advance_shutdown(ShutdownInput::Poll, now);
        }
        // Sending does not block, so it comes first: a slow disk must not delay a renewal.
        if let Some(client) = &mut self.client
            && let Some(request) = client.poll_request(&self.manager, now)
        {
            return Some(LeaseAction::Send(request));
        }
        self.manager.poll_save(now).map(LeaseAction::Save)
    }

    /// The time of the next poll if no event comes first. `now` must be the reading for which
    /// [`Self::poll_action`] returned `None`.
    pub fn poll_timeout(&self, now: ClockReading) -> Option<MonotonicMs> {
        if let Some(shutdown) = &self.shutdown {
            return shutdown.poll_timeout();
        }
        let client_timeout = self
            .client
            .as_ref()
            .and_then(|client| client.poll_timeout(&self.manager, now));
        client_timeout
            .into_iter()
            .chain(self.manager.poll_timeout(now))
            .min()
    }

    /// Takes the record that a [`LeaseAction::Save`] made durable, or its error.
    pub fn handle_save_result(&mut self, result: Result<StateFileRecord>, now: ClockReading) {
        let is_durable = result.is_ok();
        self.manager.handle_save_result(result, now);
        if self.is_shutting_down() {
            let input = if is_durable {
                ShutdownInput::SaveSucceeded
            } else {
                ShutdownInput::SaveFailed
            };
            self.advance_shutdown(input, now);
        } else if is_durable {
            self.manager.publish_limits(now);
        }
    }

    pub fn handle_event(&mut self, event: StoreEvent, now: ClockReading) {
        let is_for_client = matches!(self.shutdown, None | Some(ShutdownState::Draining { .. }));
        if is_for_client {
            if let Some(client) = &mut self.client {
                client.handle_event(event, &mut self.manager, now);
            }
        } else if let StoreEvent::Response(response) = event {
            self.advance_shutdown(ShutdownInput::Response(response), now);
        }
    }

    /// Takes reloaded settings for which [`Config::keeps_lease_of`] holds.
    pub fn handle_reload(&mut self, config: &Config, now: ClockReading) {
        self.manager.set_config(config.lease);
        if let Some(client) = &mut self.client {
            self.manager.set_lease_scope(config.get_lease_scope());
            client.handle_reload(config, now);
        }
    }

    /// A promoted standby replaces its primary, and so may be its own store.
    pub fn handle_promotion(&mut self, now: ClockReading) {
        self.manager.clear_copy_flag();
        if let Some(client) = &mut self.client {
            client.cancel_backoff(now);
        }
    }

    /// Accepts the pool that the store has at the next read.
    pub fn handle_confirmation(&mut self, now: ClockReading) {
        if let Some(client) = &mut self.client {
            client.handle_confirmation(now);
        }
    }

    /// Whether the status does not yet show the result of [`Self::handle_confirmation`].
    pub fn is_confirmation_pending(&self) -> bool {
        self.client
            .as_ref()
            .is_some_and(LeaseClient::is_confirmation_pending)
    }

    /// Stops generation immediately. Poll until [`LeaseAction::Exit`].
    pub fn handle_shutdown_request(&mut self, now: ClockReading) {
        self.manager.close_generator();
        self.shutdown.get_or_insert(ShutdownState::new(now));
    }

    pub fn is_shutting_down(&self) -> bool {
        self.shutdown.is_some()
    }

    pub fn get_status(&self, now: ClockReading) -> LeaseStatus {
        let mut status = LeaseStatus {
            lease: self.manager.lease(),
            pool_id: self.manager.pool_id(),
            can_generate: self.manager.can_generate(now),
            error: self.manager.get_error(now),
            ..LeaseStatus::default()
        };
        if let Some(client) = &self.client {
            status.is_connected = client.is_connected();
            status.error = status.error.or_else(|| client.error().cloned());
            status.counters = client.counters();
            status.borrowed_count = client.count_borrowed_slots(now);
        }
        if status.can_generate {
            status.error = status.error.or_else(|| self.manager.get_lead_error(now));
        }
        status.counters.state_write_count = self.manager.write_count();
        status
    }

    fn advance_shutdown(&mut self, input: ShutdownInput, now: ClockReading) -> Option<LeaseAction> {
        let state = self.shutdown.take()?;
        let (next_state, action) =
            state.handle_input(input, self.client.as_mut(), &mut self.manager, now);
        self.shutdown = Some(next_state);
        action
    }
}
