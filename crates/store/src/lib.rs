//! One interface to both stores, for the background worker, the tests and the benchmark. It needs a
//! Tokio runtime with I/O and timers.

#![forbid(unsafe_code)]

use snowflake_core::config::StoreConfig;
use snowflake_core::error::Result;
use snowflake_core::store::{Snapshot, StoreEvent, StoreRequest, StoreResponse};
pub use snowflake_postgres_store::LocalServer;
use snowflake_postgres_store::{PostgresTask, check_connection_string};
use snowflake_zookeeper::ZooKeeperTask;

/// Checks what only a store's client library can parse. Opens no connection.
pub fn check_store_config(config: &StoreConfig) -> Result<()> {
    match config {
        StoreConfig::ZooKeeper(_) => Ok(()),
        StoreConfig::Postgres(config) => check_connection_string(&config.connection_string),
    }
}

pub struct StoreClient {
    task: StoreTask,
    identity: ClientIdentity,
}

pub struct ClientIdentity {
    /// Identifies the server to an operator, in its live node.
    pub holder: String,
    /// `None` if the client does not run in a PostgreSQL server.
    pub local_server: Option<LocalServer>,
}

enum StoreTask {
    ZooKeeper(Box<ZooKeeperTask>),
    Postgres(Box<PostgresTask>),
}

impl StoreTask {
    fn new(config: StoreConfig, identity: &ClientIdentity) -> Self {
        let holder = identity.holder.clone();
        match config {
            StoreConfig::ZooKeeper(config) => {
                Self::ZooKeeper(Box::new(ZooKeeperTask::new(config, holder)))
            }
            StoreConfig::Postgres(config) => {
                let local_server = identity.local_server.clone();
                Self::Postgres(Box::new(PostgresTask::new(config, holder, local_server)))
            }
        }
    }
}

impl StoreClient {
    /// The first read connects.
    pub fn new(config: StoreConfig, identity: ClientIdentity) -> Self {
        Self {
            task: StoreTask::new(config, &identity),
            identity,
        }
    }

    /// A different `config` ends the session, so each write is a conflict until the next read.
    pub fn set_config(&mut self, config: StoreConfig) {
        match (&mut self.task, config) {
            (StoreTask::ZooKeeper(task), StoreConfig::ZooKeeper(config)) => task.set_config(config),
            (StoreTask::Postgres(task), StoreConfig::Postgres(config)) => task.set_config(config),
            (task, config) => *task = StoreTask::new(config, &self.identity),
        }
    }

    /// Must be awaited between requests, because it keeps the session alive. The future can be
    /// cancelled safely.
    pub async fn wait_for_event(&mut self) -> StoreEvent {
        match &mut self.task {
            StoreTask::ZooKeeper(task) => task.wait_for_event().await,
            StoreTask::Postgres(task) => task.wait_for_event().await,
        }
    }

    pub async fn execute_request(&mut self, request: StoreRequest) -> StoreResponse {
        match &mut self.task {
            StoreTask::ZooKeeper(task) => task.execute_request(request).await,
            StoreTask::Postgres(task) => task.execute_request(request).await,
        }
    }

    /// Reads every node. Fails if there is no session: it must not open one between a read and the
    /// write that depends on it.
    pub async fn read_pool(&mut self) -> Result<Snapshot> {
        match &mut self.task {
            StoreTask::ZooKeeper(task) => task.read_pool().await,
            StoreTask::Postgres(task) => task.read_pool().await,
        }
    }
}
