//! Waits on the latch of the current process, and wakes another process through its latch.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use pgrx::prelude::*;
use snowflake_core::time::DurationMs;

use super::shmem::ProcessShared;

/// Refers to the latch of the process that attached last.
#[derive(Default)]
pub struct SharedLatch(AtomicPtr<pg_sys::Latch>);

// SAFETY: the pointer is into shared memory, which every process maps at the same address.
unsafe impl ProcessShared for SharedLatch {}

impl SharedLatch {
    pub fn attach_current_process(&self) {
        // SAFETY: a process that can reach shared memory has a PGPROC, which contains its latch.
        self.0
            .store(unsafe { &raw mut (*pg_sys::MyProc).procLatch }, Release);
    }

    pub fn wake_process(&self) {
        let latch = self.0.load(Acquire);
        if !latch.is_null() {
            // SAFETY: the latch of a PGPROC exists as long as shared memory. If another process owns
            // it by now, that process gets a spurious wake-up, which latches allow.
            unsafe { pg_sys::SetLatch(latch) };
        }
    }
}

/// What `pg_stat_activity` shows for a waiting backend.
#[derive(Clone, Copy)]
pub enum WaitEvent {
    Clock,
    Worker,
}

impl WaitEvent {
    #[cfg(any(feature = "pg15", feature = "pg16"))]
    fn get_id(self) -> u32 {
        pg_sys::PG_WAIT_EXTENSION
    }

    #[cfg(not(any(feature = "pg15", feature = "pg16")))]
    fn get_id(self) -> u32 {
        let name = match self {
            Self::Clock => c"SnowflakeClock",
            Self::Worker => c"SnowflakeWorker",
        };
        // SAFETY: the name ends in NUL. A name that is already registered keeps its id.
        unsafe { pg_sys::WaitEventExtensionNew(name.as_ptr()) }
    }
}

/// The wait of the background worker: for a signal, a wake-up, data on `socket`, or the timeout.
pub fn wait_for_event(timeout: Option<DurationMs>, socket: Option<BorrowedFd<'_>>) {
    wait_on_latch(timeout, socket, pg_sys::PG_WAIT_EXTENSION);
}

/// The wait of a backend. A cancel request or `statement_timeout` ends it with an error.
pub fn sleep_interruptibly(duration: DurationMs, event: WaitEvent) {
    wait_on_latch(Some(duration), None, event.get_id());
}

fn wait_on_latch(timeout: Option<DurationMs>, socket: Option<BorrowedFd<'_>>, event_id: u32) {
    let mut conditions = (pg_sys::WL_LATCH_SET | pg_sys::WL_EXIT_ON_PM_DEATH) as i32;
    // PostgreSQL requires a timeout from 0 to INT_MAX, or -1 for none.
    let mut timeout_ms = -1;
    if let Some(timeout) = timeout {
        conditions |= pg_sys::WL_TIMEOUT as i32;
        timeout_ms = timeout.as_millis().clamp(0, i32::MAX.into());
    }
    // SAFETY: a process may wait on and reset its own latch, and the socket stays open.
    unsafe {
        if let Some(socket) = socket {
            conditions |= pg_sys::WL_SOCKET_READABLE as i32;
            pg_sys::WaitLatchOrSocket(
                pg_sys::MyLatch,
                conditions,
                socket.as_raw_fd(),
                timeout_ms,
                event_id,
            );
        } else {
            pg_sys::WaitLatch(pg_sys::MyLatch, conditions, timeout_ms, event_id);
        }
        pg_sys::ResetLatch(pg_sys::MyLatch);
    }
    // Also in the background worker: DROP DATABASE waits until every process has handled a barrier.
    check_for_interrupts();
}
