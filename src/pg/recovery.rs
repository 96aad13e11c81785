//! The role of the server in replication.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pgrx::pg_sys;
use snowflake_core::lease::ServerRole;

/// Set in the postmaster, and inherited by its children.
static HAS_STARTED_AS_STANDBY: AtomicBool = AtomicBool::new(false);

/// Called during preloading. A promotion deletes the file, and is then indistinguishable from the end
/// of a point-in-time recovery, which starts with `recovery.signal`.
pub fn record_role_at_start() {
    HAS_STARTED_AS_STANDBY.store(Path::new("standby.signal").exists(), Relaxed);
}

pub fn is_standby() -> bool {
    // SAFETY: the function needs only shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
}

pub fn get_server_role() -> ServerRole {
    if is_standby() {
        return ServerRole::Standby;
    }
    ServerRole::Primary {
        // SAFETY: the function needs only shared memory, and recovery has ended.
        timeline: unsafe { pg_sys::GetWALInsertionTimeLine() },
        was_promoted: HAS_STARTED_AS_STANDBY.load(Relaxed),
    }
}
