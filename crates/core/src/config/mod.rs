//! Turns the settings, as the user typed them, into a validated configuration.

mod connect_string;
mod credentials;
mod entries;
mod settings;
mod store;
mod validate;
mod zookeeper;

pub use connect_string::HostAddress;
pub use credentials::{AuthScheme, Credential};
pub use entries::{ConfigEntry, is_snowflake_name};
pub use settings::{LeaseConfig, RawSettings, Setting, invalid_setting_error};
pub use store::{PostgresConfig, StoreConfig};
pub use validate::{Config, Mode, WorkerIdSource};
pub use zookeeper::{ClientIdentityFiles, TlsFiles, ZooKeeperConfig};
