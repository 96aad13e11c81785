//! The connection to either kind of store.

use super::zookeeper::ZooKeeperConfig;
use crate::time::DurationMs;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreConfig {
    ZooKeeper(ZooKeeperConfig),
    Postgres(PostgresConfig),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostgresConfig {
    /// libpq validates it, in the store's crate.
    pub connection_string: String,
    pub session_timeout: DurationMs,
}

impl StoreConfig {
    pub fn get_session_timeout(&self) -> DurationMs {
        match self {
            Self::ZooKeeper(config) => config.session_timeout,
            Self::Postgres(config) => config.session_timeout,
        }
    }
}
