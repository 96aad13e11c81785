//! One connection, and the live nodes that its heartbeats keep from expiring.

use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt};
use snowflake_core::config::PostgresConfig;
use snowflake_core::live_slots::LiveSlots;
use snowflake_core::record::encode_holder;
use snowflake_core::store::{NodeChange, ReadScope, StoreResponse};
use tokio::time::{Instant, sleep_until};

use crate::connection::Connection;
use crate::error::DatabaseResult;
use crate::libpq::Row;
use crate::statements::{self, CREATE_TABLES, Durability, ReadResult, SessionState};

/// With a shorter timeout, live nodes would expire between heartbeats on a slow network.
const MIN_SESSION_TIMEOUT: Duration = Duration::from_secs(1);
/// A write can wait for other writes, a disk and a standby.
const MIN_REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

pub struct PostgresSession {
    connection: Connection,
    state: SessionState,
    has_created_tables: bool,
    next_heartbeat_at: Instant,
    /// Stored here, so that a wait for it can be cancelled.
    running_heartbeat: Option<BoxFuture<'static, DatabaseResult<Vec<Row>>>>,
    watch: WatchState,
}

/// As in ZooKeeper, a watch triggers once, and the next read or write sets it again.
#[derive(Clone, Copy, PartialEq)]
enum WatchState {
    Unset,
    Set,
    Triggered,
}

impl PostgresSession {
    pub async fn open(config: &PostgresConfig, holder: &str) -> DatabaseResult<Self> {
        let connection = Connection::connect(&config.connection_string).await?;
        let timeout = config.session_timeout.to_std().max(MIN_SESSION_TIMEOUT);
        Ok(Self {
            connection,
            state: SessionState {
                id: statements::draw_random(),
                timeout,
                live_node_data: encode_holder(holder),
                live_slots: LiveSlots::default(),
            },
            has_created_tables: false,
            next_heartbeat_at: Instant::now() + timeout / 3,
            running_heartbeat: None,
            watch: WatchState::Unset,
        })
    }

    pub fn get_timeout(&self) -> Duration {
        self.state.timeout
    }

    /// Sends heartbeats until one finds that a node of the session's slot is gone. The future can be
    /// cancelled safely.
    pub async fn wait_for_deletion(&mut self) -> DatabaseResult<()> {
        while self.watch != WatchState::Triggered {
            if self.running_heartbeat.is_none() {
                tokio::select! {
                    () = sleep_until(self.next_heartbeat_at) => {}
                    () = self.connection.wait_for_input() => {}
                }
                self.start_heartbeat();
            }
            self.finish_heartbeat().await?;
        }
        self.watch = WatchState::Unset;
        Ok(())
    }

    pub async fn read_nodes(&mut self, scope: ReadScope) -> DatabaseResult<ReadResult> {
        let read = statements::build_read(scope);
        let rows = loop {
            let had_created_tables = std::mem::replace(&mut self.has_created_tables, true);
            let setup = if had_created_tables {
                ""
            } else {
                CREATE_TABLES
            };
            match self
                .execute_request(Durability::Asynchronous, &format!("{setup}{read}"))
                .await
            {
                Err(error) if error.is_missing_table() && had_created_tables => {
                    self.has_created_tables = false;
                }
                result => break result?,
            }
        };
        let result = statements::parse_read(&rows, &self.state)?;
        // Only the worker list reads the pool, and it does not act on a missing node.
        if scope != ReadScope::Pool {
            self.state.live_slots.handle_read(scope, &result.snapshot);
            self.set_watch();
        }
        Ok(result)
    }

    pub async fn write_changes(&mut self, changes: &[NodeChange]) -> DatabaseResult<StoreResponse> {
        let write = statements::build_write(changes, &self.state);
        let store_clock = match self.execute_request(Durability::Synchronous, &write).await {
            Err(error) if error.is_missing_table() => None,
            result => statements::parse_write(&result?)?,
        };
        if store_clock.is_none() {
            return Ok(StoreResponse::Conflict);
        }
        self.state.live_slots.handle_write(changes);
        self.set_watch();
        Ok(StoreResponse::Written { store_clock })
    }

    fn set_watch(&mut self) {
        if self.watch == WatchState::Unset {
            self.watch = WatchState::Set;
        }
    }

    async fn execute_request(
        &mut self,
        durability: Durability,
        sql: &str,
    ) -> DatabaseResult<Vec<Row>> {
        // A series of requests must not delay the heartbeats.
        if self.running_heartbeat.is_none() && Instant::now() >= self.next_heartbeat_at {
            self.start_heartbeat();
        }
        self.finish_heartbeat().await?;
        let timeout = self.state.timeout.max(MIN_REQUEST_TIMEOUT);
        let sql = statements::build_preamble(durability, timeout) + sql;
        self.connection.execute(sql, timeout).await
    }

    /// The interval and the timeout add up to less than the session timeout, within which a holder
    /// must notice an outage.
    fn start_heartbeat(&mut self) {
        let timeout = self.state.timeout / 2;
        let sql = statements::build_preamble(Durability::Asynchronous, timeout)
            + &statements::build_heartbeat(&self.state);
        self.next_heartbeat_at = Instant::now() + self.state.timeout / 3;
        self.running_heartbeat = Some(self.connection.execute(sql, timeout).boxed());
    }

    async fn finish_heartbeat(&mut self) -> DatabaseResult<()> {
        let Some(heartbeat) = &mut self.running_heartbeat else {
            return Ok(());
        };
        let result = heartbeat.await;
        self.running_heartbeat = None;
        let has_all_nodes = match result {
            Err(error) if error.is_missing_table() => false,
            result => statements::parse_heartbeat(&result?, &self.state)?,
        };
        if !has_all_nodes && self.watch == WatchState::Set {
            self.watch = WatchState::Triggered;
        }
        Ok(())
    }
}
