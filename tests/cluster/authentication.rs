//! ZooKeeper authentication, ACLs, and the file that holds the password.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use harness::{
    LoadGenerator, NodeError, Server, ZooKeeper, ZooKeeperAddress, assert_unique, decode_worker_id,
    wait_for_value,
};

use crate::support::{SELECT_NEXT_ID, assert_not_contains};

const PASSWORD: &str = "TestPassword";
const AUTH_FILE: &str = "data/zookeeper.auth";

pub fn write_auth_file(server: &mut Server, content: &str) {
    server.directory.write_file(AUTH_FILE, content);
    set_auth_file_mode(server, 0o600);
    server.set_setting("snowflake.zookeeper_auth_file", "zookeeper.auth");
}

fn set_auth_file_mode(server: &Server, mode: u32) {
    fs::set_permissions(
        server.directory.join(AUTH_FILE),
        Permissions::from_mode(mode),
    )
    .unwrap();
}

fn build_server_with_password(connect_string: impl Display, password: &str) -> Server {
    let mut server = Server::with_zookeeper(connect_string);
    write_auth_file(&mut server, &format!("app:{password}\n"));
    server
}

fn wait_for_full_lease(server: &Server) {
    server.wait_for_status("lease_remaining > '50 minutes'");
}

/// Returns when the server has renewed its lease in a session with the new credentials.
fn reload_auth_file(server: &mut Server, content: &str) {
    // No renewal is due for another reason.
    wait_for_full_lease(server);
    let renewal_count = server.get_status("renewals");
    write_auth_file(server, content);
    server.reload();
    server.wait_for_status(&format!("state = 'ready' AND renewals > {renewal_count}"));
}

/// Waits until the ACLs of the root and of all its nodes list exactly `expected_users`.
#[track_caller]
pub fn wait_for_acl_users(zookeeper: &ZooKeeperAddress, credential: &str, expected_users: &[&str]) {
    let node_client = zookeeper.connect().with_digest(credential);
    let list_acls = || -> Result<Vec<Vec<String>>, NodeError> {
        let names = node_client.list_children("/snowflake")?;
        let paths = names.iter().map(|name| format!("/snowflake/{name}"));
        paths
            .chain(["/snowflake".into()])
            .map(|path| node_client.list_acl_users(&path))
            .collect()
    };
    let _ = wait_for_value("the expected ACLs", list_acls, |result| {
        result
            .as_ref()
            .is_ok_and(|acls| acls.iter().all(|users| users == expected_users))
    });
}

#[track_caller]
fn assert_password_is_hidden(server: &Server) {
    let mut session = server.connect();
    for sql in [
        SELECT_NEXT_ID,
        "TABLE snowflake_status",
        "TABLE snowflake_workers",
    ] {
        let output = format!("{:?}", session.try_query(sql));
        assert_not_contains(&output.to_lowercase(), &PASSWORD.to_lowercase());
    }
    assert_not_contains(&server.read_log().to_lowercase(), &PASSWORD.to_lowercase());
}

#[track_caller]
fn assert_acl_denies_anonymous(zookeeper: &ZooKeeperAddress, server: &Server) {
    let worker_id = decode_worker_id(server.generate_id());
    let node_client = zookeeper.connect();
    for name in [
        "layout",
        &format!("slot-0-{worker_id}"),
        &format!("live-0-{worker_id}"),
    ] {
        let path = format!("/snowflake/{name}");
        assert_eq!(
            node_client.set_data(&path, "x"),
            Err(NodeError::NoAuth),
            "{path}"
        );
        assert_eq!(
            node_client.delete_node(&path),
            Err(NodeError::NoAuth),
            "{path}"
        );
    }
    assert_eq!(
        node_client.set_data("/snowflake/new", "x"),
        Err(NodeError::NoAuth)
    );
}

#[track_caller]
fn assert_zookeeper_rejects(server: Server) {
    let server = server.start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S02", &["snowflake.zookeeper_auth_file"]);
}

#[test]
fn acl_denies_clients_without_password() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let server = build_server_with_password(&zookeeper, PASSWORD).start_with_extension();
    assert_acl_denies_anonymous(&zookeeper, &server);
    build_server_with_password(&zookeeper, PASSWORD)
        .start_with_extension()
        .generate_id();
    assert_zookeeper_rejects(build_server_with_password(&zookeeper, "wrong"));
    assert_zookeeper_rejects(Server::with_zookeeper(&zookeeper));
}

#[test]
fn added_password_restricts_existing_nodes() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let mut server = Server::with_zookeeper(&zookeeper).start_with_extension();
    server.generate_id();
    reload_auth_file(&mut server, &format!("app:{PASSWORD}"));
    assert_acl_denies_anonymous(&zookeeper, &server);
}

#[test]
fn enforced_authentication_rejects_server_without_password() {
    let mut zookeeper = ZooKeeper::default();
    zookeeper.extra_config += "enforce.auth.enabled=true\nenforce.auth.schemes=digest\n";
    zookeeper.start();
    build_server_with_password(&zookeeper, PASSWORD)
        .start_with_extension()
        .generate_id();
    assert_zookeeper_rejects(Server::with_zookeeper(&zookeeper));
}

#[test]
fn password_appears_in_no_log_view_or_file() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let mut server = build_server_with_password(&zookeeper, PASSWORD)
        .with_setting("log_min_messages", "debug2")
        .start_with_extension();
    reload_auth_file(&mut server, &format!("app:{PASSWORD}2"));
    write_auth_file(&mut server, PASSWORD);
    server.reload();
    server.wait_for_status("state = 'degraded' AND last_error LIKE '%line 1%'");
    assert_password_is_hidden(&server);
    assert_not_contains(&server.connect().query_text("TABLE pg_settings"), PASSWORD);
    assert_not_contains(
        &server.directory.read_file("data/snowflake.state"),
        PASSWORD,
    );
}

#[test]
fn password_in_another_setting_is_not_echoed() {
    let stopped_zookeeper = ZooKeeper::default();
    let mut server = Server::default().start_with_extension();
    for (name, value) in [
        (
            "snowflake.zookeeper",
            format!("app:{PASSWORD}@{stopped_zookeeper}"),
        ),
        (
            "snowflake.zookeeper",
            format!("{stopped_zookeeper},app:{PASSWORD}"),
        ),
        (
            "snowflake.zookeeper",
            format!("{stopped_zookeeper}/db?auth=app:{PASSWORD}"),
        ),
        ("snowflake.zookeeper_auth_file", format!("app:{PASSWORD}")),
        ("snowflake.zookeeper_password", PASSWORD.into()),
    ] {
        server.stop();
        server.set_setting("snowflake.zookeeper", &stopped_zookeeper);
        server.set_setting(name, value);
        server.start();
        server
            .connect()
            .assert_error(SELECT_NEXT_ID, "F0S03", &[name]);
        assert_password_is_hidden(&server);
    }
}

#[test]
fn removed_password_setting_is_an_error_and_stays_hidden() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let name = "Snowflake.zookeeper_auth";
    // Every server of release 0.1.0, which had this setting, preloads the library.
    let mut server = build_server_with_password(&zookeeper, PASSWORD)
        .with_preloading(true)
        .with_setting(name, format!("app:{PASSWORD}"))
        .with_setting("log_min_messages", "debug2")
        .start_with_extension();
    server.set_setting(name, format!("app:{PASSWORD}2"));
    server.reload();
    server.wait_for_log("cannot be changed without restarting");
    let mut session = server.connect();
    session.assert_error(
        SELECT_NEXT_ID,
        "F0S03",
        &["removed", "snowflake.zookeeper_auth_file"],
    );
    for sql in [
        "TABLE pg_settings",
        "SHOW ALL",
        "SHOW snowflake.zookeeper_auth",
    ] {
        assert_not_contains(&session.query_text(sql), PASSWORD);
    }
    assert_password_is_hidden(&server);

    server.remove_setting(name);
    server.reload();
    server.wait_for_status("state = 'ready'");
}

#[test]
fn auth_file_must_be_private_and_regular() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let mut server = build_server_with_password(&zookeeper, PASSWORD);
    set_auth_file_mode(&server, 0o640);
    server = server.start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "F0S03", &["mode 0640", "0600"]);
    set_auth_file_mode(&server, 0o400);
    server.reload();
    server.wait_for_status("state = 'ready'");

    server
        .directory
        .write_file("data/large.auth", "x".repeat(20_000));
    for (path, cause) in [
        ("base", "regular file"),
        ("missing", "No such file"),
        ("large.auth", "16384 bytes"),
    ] {
        server.set_setting("snowflake.zookeeper_auth_file", path);
        server.reload();
        server.wait_for_status(&format!(
            "state = 'degraded' AND zookeeper_connected AND last_error LIKE '%{cause}%'"
        ));
        server.generate_id();
    }
}

#[test]
fn password_rotation_with_two_lines_keeps_every_server_connected() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    // Only the other servers can update the nodes of a stopped server in another datacenter.
    let mut stopped_server = build_server_with_password(&zookeeper, "old")
        .with_setting("snowflake.datacenter_id", 1)
        .start_with_extension();
    stopped_server.generate_id();
    stopped_server.stop();
    let mut servers =
        [(); 2].map(|()| build_server_with_password(&zookeeper, "old").start_with_extension());
    let loads = servers.each_ref().map(LoadGenerator::start);
    for content in ["app:old\napp:new\n", "app:new\n"] {
        for server in &mut servers {
            reload_auth_file(server, content);
        }
    }
    assert_unique(loads.map(LoadGenerator::finish));
    for server in &servers {
        assert_not_contains(&server.read_log(), "58S02");
    }
    wait_for_acl_users(&zookeeper, "app:new", &["digest:app"]);
    let old_client = zookeeper.connect().with_digest("app:old");
    assert_eq!(
        old_client.get_data("/snowflake/layout"),
        Err(NodeError::NoAuth)
    );
    write_auth_file(&mut stopped_server, "app:new");
    stopped_server.start();
    stopped_server.wait_for_status("state = 'ready' AND zookeeper_connected");
}

#[test]
fn replaced_credential_fails_no_call_and_keeps_acl_of_operator() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let mut servers =
        [(); 2].map(|()| build_server_with_password(&zookeeper, "old").start_with_extension());
    let loads = servers.each_ref().map(LoadGenerator::start);
    // The second server loses access until its reload, and the first lease of a claim is short.
    servers.iter().for_each(wait_for_full_lease);
    let old_client = zookeeper.connect().with_digest("app:old");
    old_client.set_acl("/snowflake/layout", &[("auth", ""), ("ip", "127.0.0.2")]);
    // A server that loses access before its first renewal never gets the full lease.
    servers[1].wait_for_status("lease_remaining > '50 minutes'");
    // The first server's reload has a typing error, which its second reload corrects.
    reload_auth_file(&mut servers[0], "shop:nwe");
    for server in &mut servers {
        reload_auth_file(server, "shop:new");
    }
    assert_unique(loads.map(LoadGenerator::finish));
    let new_client = zookeeper.connect().with_digest("shop:new");
    assert_eq!(
        new_client.list_acl_users("/snowflake").unwrap(),
        ["digest:shop"]
    );
    assert_eq!(
        new_client.list_acl_users("/snowflake/layout").unwrap(),
        ["digest:shop", "ip:127.0.0.2"]
    );
}

#[test]
fn authentication_works_with_another_digest_algorithm() {
    let mut zookeeper = ZooKeeper::default();
    zookeeper.extra_config += "DigestAuthenticationProvider.digestAlg=SHA-256\n";
    zookeeper.start();
    let mut server = build_server_with_password(&zookeeper, "old").start_with_extension();
    reload_auth_file(&mut server, "app:new");
    wait_for_acl_users(&zookeeper.address, "app:new", &["digest:app"]);
}

#[test]
fn sasl_replaces_digest_and_survives_password_change() {
    let mut zookeeper = ZooKeeper::default();
    zookeeper.set_sasl_user("app", "old");
    zookeeper.start();
    let mut server = build_server_with_password(&zookeeper, "old").start_with_extension();
    let load = LoadGenerator::start(&server);
    server.set_setting("snowflake.zookeeper_auth_scheme", "sasl");
    reload_auth_file(&mut server, "app:new\napp:old");
    let digest_client = zookeeper.address.connect().with_digest("app:old");
    assert_eq!(
        digest_client.get_data("/snowflake/layout"),
        Err(NodeError::NoAuth)
    );

    zookeeper.kill();
    server.wait_for_status("NOT zookeeper_connected");
    zookeeper.set_sasl_user("app", "new");
    zookeeper.extra_config += "sessionRequireClientSASLAuth=true\n";
    zookeeper.start();
    server.wait_for_status("state = 'ready' AND zookeeper_connected");
    assert_unique([load.finish()]);

    let build_sasl_server = |password| {
        build_server_with_password(&zookeeper, password)
            .with_setting("snowflake.zookeeper_auth_scheme", "SASL")
    };
    build_sasl_server("new")
        .start_with_extension()
        .generate_id();
    assert_zookeeper_rejects(build_sasl_server("old"));
    assert_zookeeper_rejects(build_server_with_password(&zookeeper, "new"));
}

#[test]
fn first_start_succeeds_in_chroot_with_protected_parent() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let admin_client = zookeeper.connect().with_digest("admin:secret");
    admin_client.set_data("/apps/shop", "").unwrap();
    admin_client.set_acl("/apps", &[("auth", "")]);
    let connect_string = format!("{zookeeper}/apps/shop");
    Server::with_zookeeper(&connect_string)
        .start_with_extension()
        .generate_id();
    build_server_with_password(&connect_string, PASSWORD)
        .with_setting("snowflake.zookeeper_root", "/private/ids")
        .start_with_extension()
        .generate_id();
    assert_zookeeper_rejects(Server::with_zookeeper(format!("{zookeeper}/apps/other")));
}
