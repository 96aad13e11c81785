//! Several servers, under load and with injected faults. tests/README.md lists the tests by fault.

mod authentication;
mod borrowing;
mod claims;
mod clocks;
mod clone_and_failover;
mod connections;
mod corruption;
mod crash_detection;
mod crashes;
mod fixed_identity;
mod launch;
mod layouts;
mod live_changes;
mod outages;
mod pool_identity;
mod setting_errors;
mod settings;
mod timestamps;
pub mod tls;
mod worker_process;

use std::fmt::Display;

use harness::{
    Server, create_shared_pool, decode_unix_ms, is_preloading_default, read_unix_ms,
    run_in_parallel,
};

use crate::support::CONFIRM_IDENTITY;

/// A layout with no worker bits, in which all servers of a datacenter compete for worker id 0.
pub const SINGLE_WORKER_LAYOUT: &str = "datacenter=10,worker=0";

/// After this delay, a server's IDs are above the high-water mark that its clone copied.
const HIGH_WATER_MARK_DELAY_MS: u64 = 2000;

fn build_server_with_short_session_timeout(address: impl Display) -> Server {
    Server::with_store(address).with_setting("snowflake.session_timeout", "1500ms")
}

/// Runs `test` concurrently on two stopped servers: one with a store, one with a fixed worker id.
fn run_in_both_modes(test: impl Fn(Server) + Sync) {
    let store = create_shared_pool();
    run_in_parallel(
        [Server::with_store(&store), Server::with_fixed_worker_id(1)],
        test,
    );
}

/// Returns the timestamp of a new ID minus the host's time.
fn measure_clock_lead_ms(server: &Server) -> i64 {
    decode_unix_ms(server.generate_id()) - read_unix_ms()
}

#[track_caller]
pub fn promote_standby(standby: &Server) {
    standby.connect().assert_rows("SELECT pg_promote()", "t");
}

/// Without preloading, a promoted standby counts as a restore, which needs a confirmation.
#[track_caller]
fn promote_fixed_id_standby(standby: &Server) {
    promote_standby(standby);
    if !is_preloading_default() {
        standby.wait_for_status("last_error LIKE '%not confirmed%'");
        standby.connect().execute(CONFIRM_IDENTITY);
    }
}
