//! Reads the configuration at the start of the background worker and at each reload. One invalid entry
//! rejects the whole reload, because a misspelled name has reset the intended setting to its default.

use snowflake_core::config::{Config, RawSettings};
use snowflake_core::error::{Error, Result};

use super::accepted_settings::{load_accepted_settings, save_accepted_settings};
use super::auth_file::read_auth_file;
use super::config_entries::{check_current_entries, check_initial_entries};
use super::state_file;
use super::store_thread::check_store_config;
use crate::guc;
use crate::pg::bgworker;
use crate::shared::state::SharedState;

pub struct ConfigLoader {
    shared: &'static SharedState,
    /// The result of the last check. The files can be incomplete between reloads.
    entry_check: Result<()>,
    /// The last valid configuration.
    accepted: Option<Config>,
    /// Why the current settings are not accepted.
    error: Option<Error>,
}

impl ConfigLoader {
    pub fn new(shared: &'static SharedState) -> Self {
        let mut loader = Self {
            shared,
            entry_check: check_initial_entries(),
            accepted: None,
            error: None,
        };
        loader.load_current_settings();
        if loader.accepted.is_none() {
            loader.accepted =
                load_accepted_settings().and_then(|settings| loader.accept(settings).ok());
        }
        loader
    }

    /// Returns whether a reload was requested.
    pub fn process_reload_request(&mut self) -> bool {
        let is_requested = bgworker::process_reload_request();
        if is_requested {
            self.entry_check = check_current_entries(self.accepted.is_none());
            self.load_current_settings();
        }
        is_requested
    }

    /// The last valid configuration. Until there is one, each call reads the files that it names.
    pub fn get_config(&mut self) -> Result<Config> {
        if self.accepted.is_none() {
            self.load_current_settings();
        }
        self.accepted
            .clone()
            .ok_or_else(|| self.error.clone().expect("the settings were rejected"))
    }

    /// Why the configuration in use is not that of the current settings.
    pub fn get_reload_error(&self) -> Option<Error> {
        self.error.clone().filter(|_| self.accepted.is_some())
    }

    fn load_current_settings(&mut self) {
        let result = self
            .entry_check
            .clone()
            .and_then(|()| self.accept(guc::read_settings()));
        self.error = result.map(|config| self.accepted = Some(config)).err();
    }

    fn accept(&self, mut settings: RawSettings) -> Result<Config> {
        let auth_file = settings.auth_file.trim();
        if !auth_file.is_empty() && !settings.zookeeper.trim().is_empty() {
            settings.auth_file_content = Some(read_auth_file(auth_file)?);
        }
        let config = Config::from_settings(&settings)?;
        config.get_store().map(check_store_config).transpose()?;
        state_file::load_state().check_layout(&config.layout)?;
        if let Some(layout) = self.shared.get_fixed_layout() {
            config
                .layout
                .check_matches(&layout, "each ID that this server has generated")?;
        }
        save_accepted_settings(&settings);
        self.shared.wait_timer.set_timeout(settings.wait_timeout);
        Ok(config)
    }
}
