//! Manages the session: opens it on demand, and drops it after a failure.

use std::time::Duration;

use snowflake_core::config::PostgresConfig;
use snowflake_core::error::{ErrorKind, Result};
use snowflake_core::record::NodeName;
use snowflake_core::store::{
    NodeChange, ReadScope, Snapshot, StoreEvent, StoreRequest, StoreResponse,
};
use snowflake_core::time::UnixMs;

use crate::error::unreachable_error;
use crate::local_server::LocalServer;
use crate::session::PostgresSession;

const SHUTDOWN_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long after the session timeout a holder can still be reconnecting.
const RECONNECTION_MARGIN: Duration = Duration::from_secs(5);

pub struct PostgresTask {
    config: PostgresConfig,
    holder: String,
    local_server: Option<LocalServer>,
    /// Dropped at any failure, so that a late response is never taken for that of a later request.
    session: Option<PostgresSession>,
    is_own_store: bool,
    /// Whether an outage was reported since the last successful read.
    has_reported_outage: bool,
    last_reset_at: Option<UnixMs>,
}

impl PostgresTask {
    /// `holder` identifies this server to an operator, in its live node.
    pub fn new(config: PostgresConfig, holder: String, local_server: Option<LocalServer>) -> Self {
        Self {
            config,
            holder,
            local_server,
            session: None,
            is_own_store: false,
            has_reported_outage: false,
            last_reset_at: None,
        }
    }

    pub fn set_config(&mut self, config: PostgresConfig) {
        if config != self.config {
            self.session = None;
            self.config = config;
        }
    }

    /// Sends heartbeats until there is an event. The future can be cancelled safely.
    pub async fn wait_for_event(&mut self) -> StoreEvent {
        let Some(session) = &mut self.session else {
            return std::future::pending().await;
        };
        let own_store = self.local_server.as_ref().filter(|_| self.is_own_store);
        tokio::select! {
            result = session.wait_for_deletion() => if result.is_ok() {
                return StoreEvent::WatchTriggered;
            },
            // A smart shutdown waits for every session, which includes this one.
            () = wait_for_shutdown(own_store) => {}
        }
        self.session = None;
        self.has_reported_outage = true;
        StoreEvent::Disconnected
    }

    pub async fn execute_request(&mut self, request: StoreRequest) -> StoreResponse {
        let result = match request {
            StoreRequest::Read(scope) => self.open_and_read(scope).await.map(StoreResponse::Read),
            StoreRequest::Write(changes) => self.write_changes(&changes).await,
        };
        result.unwrap_or_else(|error| {
            self.has_reported_outage |= error.kind == ErrorKind::StoreUnreachable;
            StoreResponse::Failed(error)
        })
    }

    /// Fails if there is no session.
    pub async fn read_pool(&mut self) -> Result<Snapshot> {
        self.read_nodes(ReadScope::Pool).await
    }

    async fn open_and_read(&mut self, scope: ReadScope) -> Result<Snapshot> {
        if self.session.is_none() {
            self.session = Some(PostgresSession::open(&self.config, &self.holder).await?);
        }
        self.read_nodes(scope).await
    }

    async fn read_nodes(&mut self, scope: ReadScope) -> Result<Snapshot> {
        let Some(mut session) = self.session.take() else {
            return Err(unreachable_error("There is no connection to the store."));
        };
        let mut result = session.read_nodes(scope).await?;
        let reconnection_period = session.get_timeout() + RECONNECTION_MARGIN;
        self.session = Some(session);
        self.is_own_store = self
            .local_server
            .as_ref()
            .is_some_and(|server| server.start_time_us == result.server_start_time_us);
        result.snapshot.is_own_store = self.is_own_store;

        // The start of a restored copy of the store's files looks like a clean restart. A server that
        // is its own store recognizes such a copy by its state file.
        let started_at = UnixMs(result.server_start_time_us / 1000);
        let pool = result.snapshot.get_node(NodeName::Pool);
        let has_restarted = pool.is_some_and(|pool| pool.created_at < started_at);
        if has_restarted && !self.is_own_store {
            result.reset_at = result.reset_at.max(started_at);
        }

        // After an outage, a server delays its claim until the holders have registered again. One
        // that has just started, or that connects through a pooler, has not seen the outage itself.
        let is_new_reset = self.last_reset_at.replace(result.reset_at) != Some(result.reset_at);
        let is_recent = (result.store_clock - result.reset_at).to_std() < reconnection_period;
        let has_reported_outage = std::mem::take(&mut self.has_reported_outage);
        if is_new_reset && is_recent && !has_reported_outage {
            return Err(unreachable_error(
                "The store database has just been restarted, promoted or restored.",
            ));
        }
        Ok(result.snapshot)
    }

    async fn write_changes(&mut self, changes: &[NodeChange]) -> Result<StoreResponse> {
        // The session of the last read has ended, so the read must be repeated.
        let Some(mut session) = self.session.take() else {
            return Ok(StoreResponse::Conflict);
        };
        let response = session.write_changes(changes).await?;
        self.session = Some(session);
        Ok(response)
    }
}

/// Never completes without a server.
async fn wait_for_shutdown(server: Option<&LocalServer>) {
    let Some(server) = server else {
        return std::future::pending().await;
    };
    while !server.is_stopping() {
        tokio::time::sleep(SHUTDOWN_POLL_INTERVAL).await;
    }
}
