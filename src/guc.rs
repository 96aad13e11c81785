//! The `snowflake.*` settings.
//!
//! No setting has a check hook. PostgreSQL would replace a value that a hook rejects with the
//! default, and IDs generated with the wrong datacenter id or layout cannot be withdrawn. Instead the
//! background worker validates the text, and generates no ID until it is valid. It also checks the
//! configuration's entries, to find the names and durations that PostgreSQL has ignored.
//!
//! Until the library is loaded, any role can set these names in its session. So only the background
//! worker, which has no session, reads the settings that decide which IDs are generated.

use std::ffi::CStr;
use std::sync::OnceLock;

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};
use snowflake_core::config::{ConfigEntry, LeaseConfig, RawSettings, Setting, is_snowflake_name};
use snowflake_core::error::Result;
use snowflake_core::time::DurationMs;

use crate::pg::config_file::read_config_entries;
use crate::pg::guc::{
    self, Placeholder, StringGuc, ValueSource, define_secret_guc, reserve_guc_prefix,
};
use crate::pg::{parallel, server};

pub const DEFAULT_WAIT_TIMEOUT: DurationMs = DurationMs::from_secs(30);

static ZOOKEEPER: StringGuc = StringGuc::new(Some(c""));
static ZOOKEEPER_ROOT: StringGuc = StringGuc::new(Some(c"/snowflake"));
static AUTH_FILE: StringGuc = StringGuc::new(Some(c""));
static AUTH_SCHEME: StringGuc = StringGuc::new(Some(c"digest"));
static REMOVED_AUTH: StringGuc = StringGuc::new(Some(c""));
static TLS_CA_FILE: StringGuc = StringGuc::new(Some(c""));
static TLS_CERT_FILE: StringGuc = StringGuc::new(Some(c""));
static TLS_KEY_FILE: StringGuc = StringGuc::new(Some(c""));
static POSTGRES: StringGuc = StringGuc::new(Some(c""));
static MAX_WORKER_IDS: StringGuc = StringGuc::new(Some(c"-1"));
static CONVERT_NEW_TABLES: GucSetting<bool> = GucSetting::<bool>::new(false);
static DATACENTER_ID: StringGuc = StringGuc::new(Some(c"0"));
static WORKER_ID: StringGuc = StringGuc::new(Some(c"-1"));
static LAYOUT: StringGuc = StringGuc::new(Some(c"default"));
static CHECK_IDENTITY: GucSetting<bool> = GucSetting::<bool>::new(true);
static SESSION_TIMEOUT: DurationGuc = DurationGuc::new(DurationMs::from_secs(5));
static LEASE: DurationGuc = DurationGuc::new(DurationMs::from_hours(1));
static MAX_LEAD: DurationGuc = DurationGuc::new(DurationMs::from_secs(5));
static WAIT_TIMEOUT: DurationGuc = DurationGuc::new(DEFAULT_WAIT_TIMEOUT);

static PLACEHOLDERS: OnceLock<Vec<Placeholder>> = OnceLock::new();

/// Does nothing after the first time, or during a parallel query, when no setting can be assigned.
pub fn define_settings() {
    if PLACEHOLDERS.get().is_some() || parallel::is_in_parallel_mode() {
        return;
    }
    // Defining the settings and reserving the prefix removes the placeholders.
    let placeholders = PLACEHOLDERS.get_or_init(|| guc::list_placeholders(is_snowflake_name));
    define_each_setting();
    reserve_guc_prefix(c"snowflake");
    // PostgreSQL rejects the value of a role or a connection, but it has replaced that of the file.
    if placeholders
        .iter()
        .any(|placeholder| placeholder.source == ValueSource::Session)
    {
        for entry in read_config_entries().unwrap_or_default() {
            if let Some(setting) = entry.get_setting()
                && list_loaded_entries(ValueSource::Session)
                    .any(|other| other.get_setting() == Some(setting))
            {
                guc::apply_file_value(setting.name(), &entry.value);
            }
        }
    }
}

/// The entries that were in effect when the library was loaded, in this process or in the postmaster.
pub fn list_loaded_entries(source: ValueSource) -> impl Iterator<Item = &'static ConfigEntry> {
    let placeholders = PLACEHOLDERS.get().into_iter().flatten();
    placeholders
        .filter(move |placeholder| placeholder.source == source)
        .map(|placeholder| &placeholder.entry)
}

pub fn check_entry(entry: &ConfigEntry) -> Result<()> {
    entry.check(|setting, value| guc::is_value_accepted(setting.name(), value))
}

fn define_each_setting() {
    define_connection_setting(
        Setting::ZooKeeper,
        &ZOOKEEPER,
        c"Sets the hosts and ports of the ZooKeeper ensemble.",
    );
    define_connection_setting(
        Setting::AuthFile,
        &AUTH_FILE,
        c"Sets the file that contains the user:password for ZooKeeper.",
    );
    define_connection_setting(
        Setting::AuthScheme,
        &AUTH_SCHEME,
        c"Sets the authentication scheme for ZooKeeper, which is digest or sasl.",
    );
    define_connection_setting(
        Setting::TlsCaFile,
        &TLS_CA_FILE,
        c"Sets the file of the certificate authorities that are trusted for ZooKeeper.",
    );
    define_connection_setting(
        Setting::TlsCertFile,
        &TLS_CERT_FILE,
        c"Sets the file of the client certificate for ZooKeeper.",
    );
    define_connection_setting(
        Setting::TlsKeyFile,
        &TLS_KEY_FILE,
        c"Sets the file of the client's private key for ZooKeeper.",
    );
    define_public_setting(
        Setting::ZooKeeperRoot,
        &ZOOKEEPER_ROOT,
        c"Sets the ZooKeeper path under which nodes are created.",
    );
    define_public_setting(
        Setting::DatacenterId,
        &DATACENTER_ID,
        c"Sets the datacenter id of generated IDs.",
    );
    define_public_setting(
        Setting::WorkerId,
        &WORKER_ID,
        c"Sets a fixed worker id, or -1 for none.",
    );
    define_public_setting(
        Setting::Layout,
        &LAYOUT,
        c"Sets the epoch and the field widths of IDs.",
    );
    GucRegistry::define_bool_guc(
        Setting::CheckIdentity.name(),
        c"Refuses to generate IDs on a server that cannot show that it is unique.",
        c"",
        &CHECK_IDENTITY,
        GucContext::Sighup,
        GucFlags::empty(),
    );
    define_connection_setting(
        Setting::Postgres,
        &POSTGRES,
        c"Sets the connection string of the PostgreSQL database that is the store.",
    );
    define_public_setting(
        Setting::MaxWorkerIds,
        &MAX_WORKER_IDS,
        c"Sets how many worker ids the server may use at once, or -1 for no limit.",
    );
    GucRegistry::define_bool_guc(
        Setting::ConvertNewTables.name(),
        c"Converts the 64-bit serial and identity keys of new tables to snowflake IDs.",
        c"",
        &CONVERT_NEW_TABLES,
        GucContext::Userset,
        GucFlags::empty(),
    );
    SESSION_TIMEOUT.define(
        Setting::SessionTimeout,
        c"Sets the timeout of the session with the store.",
    );
    LEASE.define(Setting::Lease, c"Sets the duration of the worker id lease.");
    MAX_LEAD.define(
        Setting::MaxLead,
        c"Sets how far a burst can advance the timestamps of IDs ahead of the clock.",
    );
    WAIT_TIMEOUT.define(
        Setting::WaitTimeout,
        c"Sets the maximum time that a call waits for a worker id.",
    );
    // An undefined setting can be a placeholder, which every role can read. This one is not
    // reloadable, because PostgreSQL logs the new value of a setting that a reload changes.
    define_secret_guc(
        Setting::RemovedAuth.name(),
        c"Must be empty. Use snowflake.zookeeper_auth_file instead.",
        &REMOVED_AUTH,
        // Defining a postmaster setting after server start ends the session.
        if server::is_preloading() {
            GucContext::Postmaster
        } else {
            GucContext::Sighup
        },
    );
}

/// Reads no file, so the result has no credentials.
pub fn read_settings() -> RawSettings {
    RawSettings {
        zookeeper: read_string(&ZOOKEEPER),
        zookeeper_root: read_string(&ZOOKEEPER_ROOT),
        auth_file: read_string(&AUTH_FILE),
        auth_file_content: None,
        auth_scheme: read_string(&AUTH_SCHEME),
        tls_ca_file: read_string(&TLS_CA_FILE),
        tls_cert_file: read_string(&TLS_CERT_FILE),
        tls_key_file: read_string(&TLS_KEY_FILE),
        postgres: read_string(&POSTGRES),
        max_worker_ids: read_string(&MAX_WORKER_IDS),
        session_timeout: SESSION_TIMEOUT.get(),
        datacenter_id: read_string(&DATACENTER_ID),
        worker_id: read_string(&WORKER_ID),
        layout: read_string(&LAYOUT),
        skips_identity_check: !CHECK_IDENTITY.get(),
        lease: LeaseConfig {
            duration: LEASE.get(),
            max_lead: MAX_LEAD.get(),
        },
        wait_timeout: WAIT_TIMEOUT.get(),
    }
}

/// Reads the placeholder if the settings cannot be defined yet.
pub fn read_layout_text() -> String {
    define_settings();
    guc::read_setting_text(Setting::Layout.name()).unwrap_or_else(|| read_string(&LAYOUT))
}

pub fn read_convert_new_tables() -> bool {
    define_settings();
    CONVERT_NEW_TABLES.get()
}

/// Ordinary roles cannot read these settings.
fn define_connection_setting(
    setting: Setting,
    variable: &'static StringGuc,
    description: &'static CStr,
) {
    define_text_setting(setting, variable, description, GucFlags::SUPERUSER_ONLY);
}

fn define_public_setting(
    setting: Setting,
    variable: &'static StringGuc,
    description: &'static CStr,
) {
    define_text_setting(setting, variable, description, GucFlags::empty());
}

fn define_text_setting(
    setting: Setting,
    variable: &'static StringGuc,
    description: &'static CStr,
    flags: GucFlags,
) {
    GucRegistry::define_string_guc(
        setting.name(),
        description,
        c"",
        variable,
        GucContext::Sighup,
        flags,
    );
}

fn read_string(variable: &StringGuc) -> String {
    variable
        .get()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A reloadable setting in milliseconds.
struct DurationGuc(GucSetting<i32>);

impl DurationGuc {
    const fn new(default: DurationMs) -> Self {
        Self(GucSetting::<i32>::new(default.as_millis() as i32))
    }

    fn define(&'static self, setting: Setting, description: &'static CStr) {
        let range = setting
            .get_duration_range()
            .expect("the setting is a duration");
        let min = range.start().as_millis() as i32;
        let max = range.end().as_millis() as i32;
        GucRegistry::define_int_guc(
            setting.name(),
            description,
            c"",
            &self.0,
            min,
            max,
            GucContext::Sighup,
            GucFlags::UNIT_MS,
        );
    }

    fn get(&self) -> DurationMs {
        DurationMs::from_millis(self.0.get().into())
    }
}
