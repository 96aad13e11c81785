//! Opens a ZooKeeper session.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use snowflake_core::config::{AuthScheme, Credential, HostAddress, ZooKeeperConfig};
use snowflake_core::error::Result;
use tokio::net::lookup_host;
use zookeeper_client::{Client, Connector, SaslOptions, TlsDynamicCerts, TlsOptions};

use crate::diagnose::diagnose_hosts;
use crate::error::{ClientError, ClientResult, map_client_error};
use crate::tls::{load_certificates, parse_server_name, reload_certificates};

/// The shortest session timeout that ZooKeeper grants by default. It allows for a slow network.
pub const MIN_NETWORK_TIMEOUT: Duration = Duration::from_secs(4);
/// Without a limit, an unresponsive host would take 2/5 of the requested session timeout.
const MAX_CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ResolvedHost<'a> {
    pub host: &'a HostAddress,
    /// Empty if the name does not resolve.
    pub addresses: Vec<SocketAddr>,
}

pub async fn connect_client(
    config: &ZooKeeperConfig,
    credentials: &[Credential],
) -> Result<Client> {
    // The lease client retries, with a backoff and an error that users can see.
    let connector = Client::connector()
        .with_connection_timeout(MAX_CONNECTION_TIMEOUT)
        .with_fail_eagerly();
    let Some(files) = &config.tls else {
        return connect_to_hosts(connector, config, credentials).await;
    };
    for host in &config.hosts {
        parse_server_name(host)?;
    }
    let certificates = TlsDynamicCerts::new(load_certificates(files)?);
    let connector = connector.with_tls(TlsOptions::new().with_certs(certificates.clone()));
    let client = connect_to_hosts(connector, config, credentials).await?;
    tokio::spawn(reload_certificates(
        client.state_watcher(),
        files.clone(),
        certificates,
    ));
    Ok(client)
}

async fn connect_to_hosts(
    connector: Connector,
    config: &ZooKeeperConfig,
    credentials: &[Credential],
) -> Result<Client> {
    let hosts = join_all(config.hosts.iter().map(resolve_host)).await;
    let connect_string = format_connect_string(&hosts, config.tls.is_some());
    // The library limits the handshake to 2/5 of the requested session timeout, although ZooKeeper
    // usually grants a longer one. A second attempt requests a timeout that allows for the handshake.
    let requested_timeout = config.session_timeout.to_std();
    let mut timeouts = vec![
        requested_timeout,
        requested_timeout.max(MIN_NETWORK_TIMEOUT),
    ];
    timeouts.dedup();
    for timeout in timeouts {
        let connector = connector.clone().with_session_timeout(timeout);
        match authenticate(connector, &connect_string, credentials).await {
            Ok(client) => return Ok(client),
            Err(error @ (ClientError::AuthFailed | ClientError::NoAuth)) => {
                return Err(map_client_error(&error));
            }
            // The library reports only that no host or no time is left.
            Err(_) => {}
        }
    }
    Err(diagnose_hosts(&hosts, config).await)
}

/// A session has every digest credential, and the first SASL credential that ZooKeeper accepts.
async fn authenticate(
    mut connector: Connector,
    connect_string: &str,
    credentials: &[Credential],
) -> ClientResult<Client> {
    let mut sasl_options = Vec::new();
    for Credential {
        scheme,
        user,
        password,
    } in credentials
    {
        match scheme {
            AuthScheme::Digest => {
                connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
            }
            AuthScheme::Sasl => {
                sasl_options.push(SaslOptions::digest_md5(user.clone(), password.clone()));
            }
        }
    }
    if sasl_options.is_empty() {
        return connector.connect(connect_string).await;
    }
    for options in sasl_options {
        match connector
            .clone()
            .with_sasl(options)
            .connect(connect_string)
            .await
        {
            Err(ClientError::AuthFailed) => {}
            result => return result,
        }
    }
    Err(ClientError::AuthFailed)
}

async fn resolve_host(host: &HostAddress) -> ResolvedHost<'_> {
    let lookup = lookup_host((host.name.as_str(), host.port));
    let addresses = match tokio::time::timeout(MIN_NETWORK_TIMEOUT, lookup).await {
        Ok(Ok(addresses)) => addresses.collect(),
        _ => Vec::new(),
    };
    ResolvedHost { host, addresses }
}

/// Lists each address, because for a name the library uses only the first address that accepts a
/// TCP connection. With TLS it needs the name, to verify the certificate.
fn format_connect_string(hosts: &[ResolvedHost], uses_tls: bool) -> String {
    let mut endpoints = Vec::new();
    for ResolvedHost { host, addresses } in hosts {
        if !uses_tls {
            endpoints.extend(addresses.iter().map(SocketAddr::to_string));
        } else if !addresses.is_empty() {
            endpoints.push(format!("tcp+tls://{host}"));
        }
    }
    endpoints.join(",")
}
