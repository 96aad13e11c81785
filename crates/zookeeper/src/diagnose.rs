//! Finds out why no host gave a session. The client library does not report the cause.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use snowflake_core::config::{HostAddress, ZooKeeperConfig};
use snowflake_core::error::Error;
use snowflake_core::store::store_unreachable_error;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{self, CertificateError};

use crate::connect::ResolvedHost;
use crate::tls::{build_probe_connector, parse_server_name};

const CONNECT_TIMEOUT: Duration = Duration::from_millis(500);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn diagnose_hosts(hosts: &[ResolvedHost<'_>], config: &ZooKeeperConfig) -> Error {
    let tls_connector = match config.tls.as_ref().map(build_probe_connector).transpose() {
        Ok(tls_connector) => tls_connector,
        Err(error) => return error,
    };
    let diagnoses = join_all(
        hosts
            .iter()
            .map(|host| diagnose_host(host, tls_connector.as_ref())),
    )
    .await;
    store_unreachable_error(format!("Host {}.", diagnoses.join("; ")))
}

async fn diagnose_host(
    resolved: &ResolvedHost<'_>,
    tls_connector: Option<&TlsConnector>,
) -> String {
    let ResolvedHost { host, addresses } = resolved;
    if addresses.is_empty() {
        return format!("{host} has a name that does not resolve");
    }
    let probes = addresses.iter().map(async |address| {
        let cause = probe_address(host, *address, tls_connector).await;
        match addresses.len() {
            1 => format!("{host} {cause}"),
            _ => format!("{host} at {} {cause}", address.ip()),
        }
    });
    let mut diagnosis = join_all(probes).await.join("; ");
    if tls_connector.is_some() && addresses.len() > 1 {
        diagnosis += "; with TLS only the first address that accepts a connection is used, so list \
                      each ZooKeeper server by a name of its own";
    }
    diagnosis
}

/// Returns why the address gives no session, as the predicate of a sentence.
async fn probe_address(
    host: &HostAddress,
    address: SocketAddr,
    tls_connector: Option<&TlsConnector>,
) -> String {
    let stream = match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => return format!("is unreachable: {error}"),
        Err(_) => return "does not respond".into(),
    };
    let mut causes = "it has no quorum, requires TLS, or is not ZooKeeper";
    if let Some(tls_connector) = tls_connector
        && let Ok(name) = parse_server_name(host)
    {
        if let Ok(Err(error)) =
            timeout(HANDSHAKE_TIMEOUT, tls_connector.connect(name, stream)).await
            && let Some(cause) = describe_certificate_error(&error)
        {
            return cause;
        }
        causes = "it has no quorum or no TLS on that port, or rejects the client certificate";
    }
    format!("accepts connections but gives no session: {causes}")
}

fn describe_certificate_error(error: &io::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(cause) = error.get_ref()?.downcast_ref()? else {
        return None;
    };
    Some(match cause {
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "has a certificate with no subjectAltName for this host; the common name is not used"
                .into()
        }
        CertificateError::UnknownIssuer => {
            "has a certificate whose issuer is not in snowflake.zookeeper_tls_ca_file".into()
        }
        _ => format!(
            "has an invalid certificate ({cause}); it must be a current X.509 v3 certificate with a \
             subjectAltName, and not that of an authority"
        ),
    })
}
