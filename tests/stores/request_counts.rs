//! The work that a server's join and leave cause in a pool.

use harness::{Proxy, Server, StoreKind, run_in_parallel, wait_for_value};
use snowflake_core::config::{AuthScheme, Credential, StoreConfig};
use snowflake_core::store::ReadScope;

use super::clients::{RealClient, TestClient, build_slot, build_store_config};
use crate::support::assert_in_range;

#[test]
fn sixteenth_server_joins_with_few_requests_and_none_from_others() {
    for kind in [StoreKind::ZooKeeper, StoreKind::Postgres] {
        let store = kind.create_shared_pool();
        let start_server = |proxy: &Proxy| {
            let server = Server::with_store(proxy)
                .with_setting("snowflake.session_timeout", "30s")
                .with_setting("shared_buffers", "1MB")
                .start_with_extension();
            server.generate_id();
            server
        };
        let shared_proxy = Proxy::start(&store);
        let _servers = run_in_parallel(0..15, |_| start_server(&shared_proxy));
        let count_requests = || {
            let initial_count = shared_proxy.get_request_count();
            let proxy = Proxy::start(&store);
            let mut server = start_server(&proxy);
            let join_count = proxy.get_request_count();
            server.stop();
            (join_count, shared_proxy.get_request_count() - initial_count)
        };
        // The measurement is repeated if it includes a periodic renewal of another server.
        let (join_count, _) = wait_for_value(
            "a join and a leave with no request from the other servers",
            count_requests,
            |(_, other_count)| *other_count == 0,
        );
        println!("{kind:?}: {join_count} requests");
        assert_in_range(join_count, 2..60);
    }
}

#[test]
fn authenticated_read_does_not_depend_on_other_datacenters() {
    let proxy = Proxy::start(StoreKind::ZooKeeper.create_shared_pool());
    let mut config = build_store_config(&proxy);
    if let StoreConfig::ZooKeeper(config) = &mut config {
        config.credentials = vec![Credential {
            scheme: AuthScheme::Digest,
            user: "app".into(),
            password: "secret".into(),
        }];
    }
    let mut holder = RealClient::from_config(config.clone());
    for datacenter_id in 1..=50 {
        holder.claim(build_slot(datacenter_id, 0));
    }
    let initial_count = proxy.get_request_count();
    RealClient::from_config(config).read(ReadScope::Datacenter(1));
    assert_in_range(proxy.get_request_count() - initial_count, 2..25);
}
