//! Connections to ZooKeeper over slow networks, and to host names with several addresses.

use std::net::TcpListener;

use harness::{Proxy, ProxyMode, Server, ZooKeeper};

/// Makes `ensemble.test` resolve to 127.0.0.2 and then 127.0.0.1 for the server. The returned
/// listener accepts connections at the first address, and never responds.
pub fn add_name_with_silent_address(server: &mut Server, port: u16) -> TcpListener {
    let hosts = "127.0.0.2 ensemble.test\n127.0.0.1 ensemble.test\n";
    let hosts_path = server.directory.write_file("hosts", hosts);
    server.environment = vec![
        "LD_PRELOAD=libnss_wrapper.so".into(),
        format!("NSS_WRAPPER_HOSTS={}", hosts_path.display()),
    ];
    TcpListener::bind(("127.0.0.2", port)).unwrap()
}

#[test]
fn host_name_fails_over_from_address_that_gives_no_session() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let connect_string = zookeeper.to_string().replace("127.0.0.1", "ensemble.test");
    let mut server = Server::with_zookeeper(connect_string);
    let _listener = add_name_with_silent_address(&mut server, zookeeper.port);
    server.start_with_extension().generate_id();
}

#[test]
fn short_session_timeout_connects_over_slow_network() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let proxy = Proxy::start(&zookeeper);
    proxy.set_mode(ProxyMode::DelayReplies { delay_ms: 60 });
    let server = Server::with_zookeeper(&proxy).with_setting("snowflake.session_timeout", "100ms");
    server.start_with_extension().generate_id();
}
