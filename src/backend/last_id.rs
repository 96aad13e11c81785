//! The latest ID of this session, for `snowflake_last()`.
//!
//! A parallel worker passes its latest ID to its leader when its transaction ends, which is before
//! the leader's statement ends. The IDs of a server increase, so the greatest is the latest.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use snowflake_core::error::{Error, ErrorKind, Result};
use snowflake_core::layout::Id;

use crate::pg::parallel;
use crate::shared::state::{attach_shared_state, get_parallel_group_ids};

/// No ID is zero.
const NO_ID: i64 = 0;

/// A thread-local `Cell` would add a function call to the fast path.
static LAST_ID: AtomicI64 = AtomicI64::new(NO_ID);

#[inline(always)]
pub fn set_last_id(id: Id) {
    LAST_ID.store(id.0, Relaxed);
}

pub fn get_last_id() -> Result<Id> {
    attach_shared_state();
    synchronize_parallel_group();
    match LAST_ID.load(Relaxed) {
        NO_ID => Err(Error::new(
            ErrorKind::NoLastId,
            "snowflake_next() has not been called on this connection since it was opened or reset.",
            "Use INSERT ... RETURNING, which also works through a connection pool.",
        )),
        id => Ok(Id(id)),
    }
}

pub fn discard_last_id() {
    synchronize_parallel_group();
    LAST_ID.store(NO_ID, Relaxed);
}

/// Must run at the end of each transaction, so that a leader leaves no ID for a later session.
pub fn synchronize_parallel_group() {
    let Some(leader) = parallel::get_group_leader() else {
        return;
    };
    let Some(group) = get_parallel_group_ids().get(leader.index) else {
        return;
    };
    if parallel::is_parallel_worker() {
        let id = LAST_ID.load(Relaxed);
        if id != NO_ID {
            group.id.fetch_max(id, Relaxed);
            group.leader_pid.store(leader.pid, Relaxed);
        }
    } else if group.id.load(Relaxed) != NO_ID && group.leader_pid.load(Relaxed) == leader.pid {
        LAST_ID.fetch_max(group.id.swap(NO_ID, Relaxed), Relaxed);
    }
}
