//! What is particular to a store. These tests choose their stores and their preloading themselves.

mod clients;
mod conformance;
#[allow(dead_code, reason = "the simulation uses the rest")]
#[path = "../../crates/core/tests/simulation/store.rs"]
mod model;
mod moves;
mod own_store;
mod patroni;
mod postgres_connections;
mod postgres_data_loss;
mod postgres_requests;
mod request_counts;

use harness::Server;

/// The connection string of the store database `ids` on whichever of `servers` accepts writes.
fn format_multi_host_address(servers: &[&Server]) -> String {
    let ports: Vec<String> = servers
        .iter()
        .map(|server| server.port.to_string())
        .collect();
    // A repeated option overrides the earlier one.
    format!(
        "{} host={} port={}",
        servers[0].get_store_address(),
        vec!["127.0.0.1"; servers.len()].join(","),
        ports.join(",")
    )
}
