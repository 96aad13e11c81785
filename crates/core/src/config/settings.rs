//! The names of the `snowflake.*` settings, and their values before validation.

use std::ffi::CStr;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use strum::EnumIter;

use crate::error::{Error, ErrorKind};
use crate::time::DurationMs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum Setting {
    ZooKeeper,
    ZooKeeperRoot,
    AuthFile,
    AuthScheme,
    /// The password setting of release 0.1.0. A value is an error.
    RemovedAuth,
    TlsCaFile,
    TlsCertFile,
    TlsKeyFile,
    Postgres,
    SessionTimeout,
    DatacenterId,
    WorkerId,
    Layout,
    CheckIdentity,
    Lease,
    MaxLead,
    WaitTimeout,
    MaxWorkerIds,
    ConvertNewTables,
}

impl Setting {
    pub fn name(self) -> &'static CStr {
        match self {
            Self::ZooKeeper => c"snowflake.zookeeper",
            Self::ZooKeeperRoot => c"snowflake.zookeeper_root",
            Self::AuthFile => c"snowflake.zookeeper_auth_file",
            Self::AuthScheme => c"snowflake.zookeeper_auth_scheme",
            Self::RemovedAuth => c"snowflake.zookeeper_auth",
            Self::TlsCaFile => c"snowflake.zookeeper_tls_ca_file",
            Self::TlsCertFile => c"snowflake.zookeeper_tls_cert_file",
            Self::TlsKeyFile => c"snowflake.zookeeper_tls_key_file",
            Self::Postgres => c"snowflake.postgres",
            Self::SessionTimeout => c"snowflake.session_timeout",
            Self::DatacenterId => c"snowflake.datacenter_id",
            Self::WorkerId => c"snowflake.worker_id",
            Self::Layout => c"snowflake.layout",
            Self::CheckIdentity => c"snowflake.check_identity",
            Self::Lease => c"snowflake.lease",
            Self::MaxLead => c"snowflake.max_lead",
            Self::WaitTimeout => c"snowflake.wait_timeout",
            Self::MaxWorkerIds => c"snowflake.max_worker_ids",
            Self::ConvertNewTables => c"snowflake.convert_new_tables",
        }
    }

    /// Whether PostgreSQL stores the value exactly as it is written.
    pub fn is_text(self) -> bool {
        self.get_duration_range().is_none()
            && !matches!(
                self,
                Self::CheckIdentity | Self::ConvertNewTables | Self::RemovedAuth
            )
    }

    /// `None` if the setting is not a duration.
    pub fn get_duration_range(self) -> Option<RangeInclusive<DurationMs>> {
        match self {
            Self::SessionTimeout => Some(DurationMs::from_millis(100)..=DurationMs::from_mins(10)),
            Self::Lease => Some(DurationMs::from_secs(2)..=DurationMs::from_hours(7 * 24)),
            Self::MaxLead => Some(DurationMs::ZERO..=DurationMs::from_hours(1)),
            Self::WaitTimeout => Some(DurationMs::ZERO..=DurationMs::from_hours(24)),
            _ => None,
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name().to_string_lossy())
    }
}

/// The settings as PostgreSQL holds them. The ids are text, because PostgreSQL replaces a mistyped
/// integer with its default, and a wrong id causes duplicates.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RawSettings {
    pub zookeeper: String,
    pub zookeeper_root: String,
    pub auth_file: String,
    /// The content of `auth_file`, if that is set.
    #[serde(skip)]
    pub auth_file_content: Option<String>,
    pub auth_scheme: String,
    pub tls_ca_file: String,
    pub tls_cert_file: String,
    pub tls_key_file: String,
    pub postgres: String,
    pub session_timeout: DurationMs,
    pub datacenter_id: String,
    pub worker_id: String,
    pub layout: String,
    pub max_worker_ids: String,
    /// `snowflake.check_identity` is off.
    pub skips_identity_check: bool,
    pub lease: LeaseConfig,
    pub wait_timeout: DurationMs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseConfig {
    /// `snowflake.lease`.
    pub duration: DurationMs,
    /// `snowflake.max_lead`.
    pub max_lead: DurationMs,
}

/// `settings` is a [`Setting`], or a phrase that names several.
pub fn invalid_setting_error(settings: impl fmt::Display, reason: &str, hint: &str) -> Error {
    Error::new(
        ErrorKind::InvalidSetting,
        format!("In {settings}, {reason}."),
        hint,
    )
}
