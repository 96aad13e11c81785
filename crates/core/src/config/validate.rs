//! Validates the settings as a whole.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::settings::{LeaseConfig, RawSettings, Setting, invalid_setting_error};
use super::store::{PostgresConfig, StoreConfig};
use super::zookeeper::ZooKeeperConfig;
use crate::error::{Error, ErrorKind, Result, quote_for_message};
use crate::layout::{Layout, WorkerSlot};
use crate::record::LeaseScope;
use crate::time::DurationMs;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerIdSource {
    Store(StoreConfig),
    Fixed { worker_id: u32 },
}

/// The kind of [`WorkerIdSource`], as `snowflake_status.mode` shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    ZooKeeper,
    Postgres,
    Fixed,
}

impl Mode {
    pub fn has_store(self) -> bool {
        self != Self::Fixed
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub layout: Layout,
    pub datacenter_id: u32,
    pub source: WorkerIdSource,
    pub lease: LeaseConfig,
    /// How many worker ids the server may use at once, including its own.
    pub max_worker_ids: u32,
    /// If false, every start counts as confirmed by `snowflake_confirm_identity()`.
    pub check_identity: bool,
}

impl Config {
    pub fn from_settings(settings: &RawSettings) -> Result<Self> {
        let layout: Layout = settings.layout.parse()?;
        let datacenter_id = parse_id(
            Setting::DatacenterId,
            &settings.datacenter_id,
            layout.datacenter_count(),
        )?;
        let source = parse_worker_id_source(settings, &layout)?;
        Ok(Self {
            layout,
            datacenter_id,
            source,
            lease: settings.lease,
            max_worker_ids: parse_max_worker_ids(&settings.max_worker_ids)?,
            check_identity: !settings.skips_identity_check,
        })
    }

    pub fn get_mode(&self) -> Mode {
        match self.source {
            WorkerIdSource::Store(StoreConfig::ZooKeeper(_)) => Mode::ZooKeeper,
            WorkerIdSource::Store(StoreConfig::Postgres(_)) => Mode::Postgres,
            WorkerIdSource::Fixed { .. } => Mode::Fixed,
        }
    }

    /// `None` with a fixed worker id.
    pub fn get_store(&self) -> Option<&StoreConfig> {
        match &self.source {
            WorkerIdSource::Store(store) => Some(store),
            WorkerIdSource::Fixed { .. } => None,
        }
    }

    /// `None` with a fixed worker id.
    pub fn get_session_timeout(&self) -> Option<DurationMs> {
        self.get_store().map(StoreConfig::get_session_timeout)
    }

    pub fn get_fixed_slot(&self) -> Option<WorkerSlot> {
        match self.source {
            WorkerIdSource::Store(_) => None,
            WorkerIdSource::Fixed { worker_id } => Some(WorkerSlot {
                datacenter_id: self.datacenter_id,
                worker_id,
            }),
        }
    }

    /// Whether a server that changes from `previous` to these settings keeps its lease.
    pub fn keeps_lease_of(&self, previous: &Self) -> bool {
        self.layout == previous.layout
            && self
                .get_lease_scope()
                .accepts_lease_of(&previous.get_lease_scope())
    }

    pub fn get_lease_scope(&self) -> LeaseScope {
        match &self.source {
            WorkerIdSource::Store(StoreConfig::ZooKeeper(zookeeper)) => {
                LeaseScope::from_zookeeper_root(self.datacenter_id, &zookeeper.root)
            }
            WorkerIdSource::Store(StoreConfig::Postgres(_)) => {
                LeaseScope::from_postgres(self.datacenter_id)
            }
            WorkerIdSource::Fixed { worker_id } => {
                LeaseScope::from_fixed_id(self.datacenter_id, *worker_id)
            }
        }
    }
}

fn parse_worker_id_source(settings: &RawSettings, layout: &Layout) -> Result<WorkerIdSource> {
    let sources = [
        (Setting::ZooKeeper, !settings.zookeeper.trim().is_empty()),
        (Setting::Postgres, !settings.postgres.trim().is_empty()),
        (Setting::WorkerId, !is_unset_number(&settings.worker_id)),
    ];
    let mut set_sources = sources
        .iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(setting, _)| *setting);
    match (set_sources.next(), set_sources.next()) {
        (Some(first), Some(second)) => Err(Error::new(
            ErrorKind::ConflictingSettings,
            format!("{first} and {second} are both set."),
            "Keep only one of snowflake.zookeeper, snowflake.postgres and snowflake.worker_id, and \
             reload.",
        )),
        (Some(Setting::ZooKeeper), None) => {
            let config = ZooKeeperConfig::from_settings(settings)?;
            Ok(WorkerIdSource::Store(StoreConfig::ZooKeeper(config)))
        }
        (Some(Setting::Postgres), None) => Ok(WorkerIdSource::Store(StoreConfig::Postgres(
            PostgresConfig {
                connection_string: settings.postgres.trim().into(),
                session_timeout: settings.session_timeout,
            },
        ))),
        (Some(setting), None) => {
            let worker_id = parse_id(setting, &settings.worker_id, layout.worker_count())?;
            Ok(WorkerIdSource::Fixed { worker_id })
        }
        (None, _) => Err(Error::new(
            ErrorKind::NotConfigured,
            "None of snowflake.zookeeper, snowflake.postgres and snowflake.worker_id is set.",
            "Set one of them, as in ALTER SYSTEM SET snowflake.zookeeper = 'host:2181', and call \
             pg_reload_conf(). A fixed snowflake.worker_id must differ on each server.",
        )),
    }
}

fn is_unset_number(text: &str) -> bool {
    ["", "-1"].contains(&text.trim())
}

fn parse_max_worker_ids(text: &str) -> Result<u32> {
    match text.trim().parse() {
        Ok(count @ 1..) => Ok(count),
        _ if is_unset_number(text) => Ok(u32::MAX),
        _ => Err(invalid_setting_error(
            Setting::MaxWorkerIds,
            &format!("{} is not a positive number", quote_for_message(text)),
            "Set it to 1 to disable borrowing, to a higher number, or to -1 for no limit, and reload.",
        )),
    }
}

fn parse_id(setting: Setting, text: &str, id_count: u32) -> Result<u32> {
    match text.trim().parse() {
        Ok(id) if id < id_count => Ok(id),
        _ => Err(invalid_setting_error(
            setting,
            &format!(
                "{} is not a number that fits the layout",
                quote_for_message(text)
            ),
            &format!(
                "Set {setting} to a number from 0 to {}, and reload.",
                id_count - 1
            ),
        )),
    }
}
