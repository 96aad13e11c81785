//! Parses the settings that describe the connection to ZooKeeper.

use super::connect_string::{HostAddress, parse_connect_string, parse_path};
use super::credentials::{Credential, parse_auth_file, parse_auth_scheme};
use super::settings::{RawSettings, Setting, invalid_setting_error};
use crate::error::Result;
use crate::time::DurationMs;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperConfig {
    pub hosts: Vec<HostAddress>,
    /// The chroot followed by `snowflake.zookeeper_root`.
    pub root: String,
    /// Empty without authentication. There are several during a rotation of the password.
    pub credentials: Vec<Credential>,
    pub tls: Option<TlsFiles>,
    /// The requested timeout. ZooKeeper can grant another.
    pub session_timeout: DurationMs,
}

/// Paths of PEM files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    pub ca_file: String,
    pub client_identity: Option<ClientIdentityFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientIdentityFiles {
    pub cert_file: String,
    pub key_file: String,
}

impl ZooKeeperConfig {
    pub(super) fn from_settings(settings: &RawSettings) -> Result<Self> {
        let connect_string = parse_connect_string(&settings.zookeeper).map_err(|reason| {
            let hint = "Write host:port,host:port, with an optional /chroot at the end and \
                        tcp+tls:// at the start, and reload. Credentials belong in \
                        snowflake.zookeeper_auth_file.";
            invalid_setting_error(Setting::ZooKeeper, &reason, hint)
        })?;
        let root =
            parse_root(&connect_string.chroot, &settings.zookeeper_root).map_err(|reason| {
                let hint = "Write a path such as /snowflake, and reload. If the pool already has this \
                            path, stop all of its servers before you change it.";
                invalid_setting_error(Setting::ZooKeeperRoot, &reason, hint)
            })?;
        let scheme = parse_auth_scheme(&settings.auth_scheme)?;
        let credentials = match &settings.auth_file_content {
            Some(content) => parse_auth_file(content, scheme)?,
            None => Vec::new(),
        };
        Ok(Self {
            hosts: connect_string.hosts,
            root,
            credentials,
            tls: parse_tls_files(connect_string.uses_tls, settings)?,
            session_timeout: settings.session_timeout,
        })
    }
}

fn parse_root(chroot: &str, root: &str) -> Result<String, String> {
    let path = format!("{chroot}{}", parse_path(root)?);
    if path.is_empty() {
        return Err("the path must not be \"/\"".into());
    }
    Ok(path)
}

fn parse_tls_files(uses_tls: bool, settings: &RawSettings) -> Result<Option<TlsFiles>> {
    let parse_file = |path: &str| Some(path.trim().to_owned()).filter(|path| !path.is_empty());
    let ca_file = parse_file(&settings.tls_ca_file);
    let cert_file = parse_file(&settings.tls_cert_file);
    let key_file = parse_file(&settings.tls_key_file);
    if !uses_tls {
        if ca_file.is_none() && cert_file.is_none() && key_file.is_none() {
            return Ok(None);
        }
        // Connecting would send the password unencrypted to a port that should be encrypted.
        return Err(invalid_setting_error(
            Setting::ZooKeeper,
            "there is no tcp+tls://, although a snowflake.zookeeper_tls_* file is set",
            "Put tcp+tls:// before the hosts or remove the TLS settings, and reload.",
        ));
    }
    let Some(ca_file) = ca_file else {
        return Err(invalid_setting_error(
            Setting::TlsCaFile,
            "there is no file, although snowflake.zookeeper has tcp+tls://",
            "Name the PEM file of the authority that signed ZooKeeper's certificate, and reload.",
        ));
    };
    let client_identity = match (cert_file, key_file) {
        (Some(cert_file), Some(key_file)) => Some(ClientIdentityFiles {
            cert_file,
            key_file,
        }),
        (None, None) => None,
        _ => {
            return Err(invalid_setting_error(
                format_args!("{} and {}", Setting::TlsCertFile, Setting::TlsKeyFile),
                "only one is set",
                "Set both or neither, and reload.",
            ));
        }
    };
    Ok(Some(TlsFiles {
        ca_file,
        client_identity,
    }))
}
