//! TLS connections to ZooKeeper.

use harness::{
    Server, TempDirectory, ZooKeeper, build_unprivileged_command, run_checked, run_in_parallel,
};

use super::authentication::{wait_for_acl_users, write_auth_file};
use super::connections::add_name_with_silent_address;
use crate::support::SELECT_NEXT_ID;

const LOOPBACK_NAME: &str = "subjectAltName=IP:127.0.0.1";

/// Creates `name`.key, `name`.crt, and `name`.pem, which contains both. Without an `issuer`, the
/// certificate is a self-signed certificate authority.
pub fn create_certificate(
    directory: &TempDirectory,
    name: &str,
    issuer: Option<&str>,
    extensions: &[&str],
) {
    let key_file = format!("{name}.key");
    let certificate_file = format!("{name}.crt");
    let mut openssl = build_unprivileged_command("openssl");
    openssl
        .current_dir(directory.get_root())
        .args(["req", "-x509", "-nodes", "-newkey", "rsa:2048"])
        .args(["-subj", &format!("/CN={name}")])
        .args(["-keyout", &key_file, "-out", &certificate_file]);
    if let Some(issuer) = issuer {
        openssl
            .args([
                "-CA",
                &format!("{issuer}.crt"),
                "-CAkey",
                &format!("{issuer}.key"),
            ])
            .args(["-addext", "basicConstraints=CA:FALSE"]);
    }
    for extension in extensions {
        openssl.args(["-addext", extension]);
    }
    run_checked(&mut openssl);
    let pem = directory.read_file(&key_file) + &directory.read_file(&certificate_file);
    directory.write_file(&format!("{name}.pem"), pem);
}

/// A ZooKeeper that requires a client certificate on its TLS port.
struct TlsFixture {
    directory: TempDirectory,
    zookeeper: ZooKeeper,
    tls_port: u16,
}

impl TlsFixture {
    fn start(server_extensions: &[&str]) -> Self {
        let mut zookeeper = ZooKeeper::default();
        let tls_port = zookeeper.add_tls_port();
        let directory = TempDirectory::default();
        zookeeper.extra_config += &format!(
            "ssl.keyStore.location={}\nssl.trustStore.location={}\nssl.clientAuth=need\n",
            directory.join("zookeeper.pem").display(),
            directory.join("trust_store.pem").display()
        );
        let mut fixture = Self {
            directory,
            zookeeper,
            tls_port,
        };
        fixture.create_certificates(server_extensions);
        fixture.zookeeper.start();
        fixture
    }

    fn create_certificates(&self, server_extensions: &[&str]) {
        create_certificate(&self.directory, "ca", None, &[]);
        create_certificate(&self.directory, "zookeeper", Some("ca"), server_extensions);
        create_certificate(&self.directory, "client", Some("ca"), &[LOOPBACK_NAME]);
        self.directory
            .write_file("trust_store.pem", self.directory.read_file("ca.crt"));
    }

    fn build_server(&self, ca_file: &str, client_name: Option<&str>) -> Server {
        let format_path = |name: &str| self.directory.join(name).display().to_string();
        let mut server = Server::with_zookeeper(format!("tcp+tls://127.0.0.1:{}", self.tls_port))
            .with_setting("snowflake.zookeeper_tls_ca_file", format_path(ca_file));
        if let Some(name) = client_name {
            let certificate_path = format_path(&format!("{name}.crt"));
            let key_path = format_path(&format!("{name}.key"));
            server.set_setting("snowflake.zookeeper_tls_cert_file", certificate_path);
            server.set_setting("snowflake.zookeeper_tls_key_file", key_path);
        }
        server
    }
}

#[track_caller]
fn assert_blocked(server: Server, sqlstate: &str, cause: &str) {
    let server = server
        .with_setting("snowflake.wait_timeout", "100ms")
        .start_with_extension();
    server.wait_for_status(&format!(
        "state = 'blocked' AND last_error LIKE '%{cause}%'"
    ));
    server.connect().assert_error(SELECT_NEXT_ID, sqlstate, &[]);
}

#[test]
fn mutual_tls_verifies_both_certificates() {
    let fixture = TlsFixture::start(&[LOOPBACK_NAME]);
    create_certificate(&fixture.directory, "untrusted", None, &[]);
    let build_valid_server = || fixture.build_server("ca.crt", Some("client"));
    build_valid_server().start_with_extension().generate_id();
    let port = fixture.tls_port;
    let abbreviated_host = format!("tcp+tls://127.1:{port}");
    let rejected_cases = [
        (
            fixture.build_server("ca.crt", None),
            "58S01",
            "client certificate",
        ),
        (
            fixture.build_server("ca.crt", Some("untrusted")),
            "58S01",
            "client certificate",
        ),
        (
            fixture.build_server("untrusted.crt", Some("client")),
            "58S01",
            "issuer",
        ),
        (
            fixture.build_server("missing.crt", Some("client")),
            "F0S03",
            "missing.crt",
        ),
        (
            build_valid_server().with_setting("snowflake.zookeeper", abbreviated_host),
            "F0S03",
            "DNS name",
        ),
        (
            Server::with_zookeeper(format!("127.0.0.1:{port}")),
            "58S01",
            "TLS",
        ),
    ];
    run_in_parallel(rejected_cases, |(server, sqlstate, cause)| {
        assert_blocked(server, sqlstate, cause)
    });
}

#[test]
fn certificate_without_subject_alt_name_is_named_as_cause() {
    let fixture = TlsFixture::start(&[]);
    assert_blocked(
        fixture.build_server("ca.crt", Some("client")),
        "58S01",
        "no subjectAltName",
    );
}

#[test]
fn acl_does_not_grant_client_certificate() {
    let fixture = TlsFixture::start(&[LOOPBACK_NAME]);
    let address = &fixture.zookeeper.address;
    // Release 0.1.0 created its nodes with this ACL.
    let node_client = address.connect().with_digest("app:secret");
    node_client.set_data("/snowflake", "").unwrap();
    node_client.set_acl("/snowflake", &[("auth", ""), ("x509", "CN=client")]);

    let mut server = fixture.build_server("ca.crt", Some("client"));
    write_auth_file(&mut server, "app:secret");
    let server = server.start_with_extension();
    server.generate_id();
    wait_for_acl_users(address, "app:secret", &["digest:app"]);
    assert_blocked(
        fixture.build_server("ca.crt", Some("client")),
        "58S02",
        "not authorized",
    );
}

#[test]
fn reconnection_within_session_reads_new_certificates() {
    let mut fixture = TlsFixture::start(&[LOOPBACK_NAME]);
    // The session outlasts the test, so no new session reads the files.
    let server = fixture
        .build_server("ca.crt", Some("client"))
        .with_setting("snowflake.session_timeout", "10min")
        .start_with_extension();
    // No request is in flight, whose failure would end the session.
    server.wait_for_status("zookeeper_connected AND lease_remaining > '50 minutes'");
    fixture.zookeeper.kill();
    server.wait_for_status("NOT zookeeper_connected");
    fixture.create_certificates(&[LOOPBACK_NAME]);
    fixture.zookeeper.start();
    server.wait_for_status("state = 'ready' AND zookeeper_connected");
}

#[test]
fn name_with_several_addresses_is_named_as_cause() {
    let fixture = TlsFixture::start(&["subjectAltName=DNS:ensemble.test"]);
    let connect_string = format!("tcp+tls://ensemble.test:{}", fixture.tls_port);
    let mut server = fixture
        .build_server("ca.crt", Some("client"))
        .with_setting("snowflake.zookeeper", connect_string);
    let _listener = add_name_with_silent_address(&mut server, fixture.tls_port);
    assert_blocked(server, "58S01", "by a name of its own");
}
