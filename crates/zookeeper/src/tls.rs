//! Loads the certificates and the key for a TLS connection.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use snowflake_core::config::{HostAddress, Setting, TlsFiles, invalid_setting_error};
use snowflake_core::error::{Error, Result, quote_for_message};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use zookeeper_client::{SessionState, StateWatcher, TlsCa, TlsCerts, TlsDynamicCerts, TlsIdentity};

const RELOAD_INTERVAL: Duration = Duration::from_millis(200);
const HINT: &str = "Name a PEM file that the server's user can read, and reload.";

pub fn load_certificates(files: &TlsFiles) -> Result<TlsCerts> {
    let authorities = TlsCa::from_pem(&read_ca_file(files)?)
        .map_err(|_| malformed_pem_error(Setting::TlsCaFile))?;
    let mut builder = TlsCerts::builder().with_ca(authorities);
    if let Some(identity) = &files.client_identity {
        let certificate = read_pem_file(Setting::TlsCertFile, &identity.cert_file, "CERTIFICATE")?;
        let key = read_pem_file(Setting::TlsKeyFile, &identity.key_file, "PRIVATE KEY")?;
        let identity = TlsIdentity::from_pem(&certificate, &key).map_err(|_| {
            malformed_pem_error(format_args!(
                "{} or {}",
                Setting::TlsCertFile,
                Setting::TlsKeyFile
            ))
        })?;
        builder = builder.with_identity(identity);
    }
    Ok(builder.build().expect("the builder has an authority"))
}

/// Rereads the files while the session is disconnected, because the client library reconnects
/// without notice. Returns when the session ends.
pub async fn reload_certificates(
    mut state_watcher: StateWatcher,
    files: TlsFiles,
    certificates: TlsDynamicCerts,
) {
    let mut state = state_watcher.state();
    while !state.is_terminated() {
        if state == SessionState::Disconnected {
            // If the files are invalid, the next session reports that.
            if let Ok(reloaded) = load_certificates(&files) {
                certificates.update(reloaded);
            }
            tokio::time::sleep(RELOAD_INTERVAL).await;
            state = state_watcher.state();
        } else {
            state = state_watcher.changed().await;
        }
    }
}

/// Builds a connector that only verifies the certificate of a host.
pub fn build_probe_connector(files: &TlsFiles) -> Result<TlsConnector> {
    let pem = read_ca_file(files)?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

/// The client library panics at a name such as 127.1, which resolves but is not valid in TLS.
pub fn parse_server_name(host: &HostAddress) -> Result<ServerName<'static>> {
    ServerName::try_from(host.name.clone()).map_err(|_| {
        invalid_setting_error(
            Setting::ZooKeeper,
            "a host is neither a DNS name nor an IP address, so no certificate can match it",
            "Write each host as its certificate names it, and reload.",
        )
    })
}

fn read_ca_file(files: &TlsFiles) -> Result<String> {
    read_pem_file(Setting::TlsCaFile, &files.ca_file, "CERTIFICATE")
}

fn read_pem_file(setting: Setting, path: &str, block_type: &str) -> Result<String> {
    let quoted_path = quote_for_message(path);
    let reason = match std::fs::read_to_string(path) {
        Ok(pem) if pem.contains(&format!("{block_type}-----")) => return Ok(pem),
        Ok(_) => format!("{quoted_path} has no PEM block of type {block_type}"),
        Err(error) => format!("{quoted_path} could not be read: {error}"),
    };
    Err(invalid_setting_error(setting, &reason, HINT))
}

/// Omits the parser's message, which can quote a line of the key.
fn malformed_pem_error(settings: impl Display) -> Error {
    invalid_setting_error(settings, "the PEM content is not valid", HINT)
}
