//! The relation of a backend to its parallel workers.

use pgrx::pg_sys;

/// The backend that leads the current process in a parallel query, or else the current process.
pub struct GroupLeader {
    /// Less than `MaxBackends`. A later session can have the same index.
    pub index: usize,
    pub pid: u32,
}

pub fn is_parallel_worker() -> bool {
    // SAFETY: only this thread writes the variable.
    unsafe { pg_sys::ParallelWorkerNumber >= 0 }
}

/// Also true in a leader, while its parallel plan runs.
pub fn is_in_parallel_mode() -> bool {
    // SAFETY: the function reads the transaction state, which always exists.
    unsafe { pg_sys::IsInParallelMode() }
}

/// `None` in a process that has no transactions.
pub fn get_group_leader() -> Option<GroupLeader> {
    // SAFETY: a process that runs transactions has an element of `allProcs`, as has its leader until
    // the whole group has exited.
    unsafe {
        let mut leader = pg_sys::MyProc.as_ref()?;
        if is_parallel_worker() {
            leader = leader.lockGroupLeader.as_ref()?;
        }
        let offset = std::ptr::from_ref(leader).addr() - (*pg_sys::ProcGlobal).allProcs.addr();
        Some(GroupLeader {
            index: offset / size_of::<pg_sys::PGPROC>(),
            pid: leader.pid as u32,
        })
    }
}
