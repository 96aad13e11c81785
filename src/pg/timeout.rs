//! PostgreSQL's timers, which share the signal SIGALRM.

use std::sync::OnceLock;

use pgrx::pg_sys::{self, TimeoutId};

use super::clock::Timestamp;

unsafe extern "C" {
    // They only read a variable, so they do not need the guard that `pg_sys` adds.
    fn get_timeout_active(id: TimeoutId::Type) -> bool;
    fn get_timeout_finish_time(id: TimeoutId::Type) -> pg_sys::TimestampTz;
}

/// Whether the timer of `statement_timeout` is running, and so has not expired.
pub fn is_statement_timer_active() -> bool {
    // SAFETY: the id is in range.
    unsafe { get_timeout_active(TimeoutId::STATEMENT_TIMEOUT) }
}

/// Makes PostgreSQL cancel the statement at its next check for interrupts.
pub fn expire_statement_timer() {
    // SAFETY: the caller has seen the timer active, so the process has registered its handler.
    unsafe { pg_sys::enable_timeout_after(TimeoutId::STATEMENT_TIMEOUT, 0) }
}

/// A timer of the extension. PostgreSQL stops it when a statement fails.
pub struct Timer {
    handler: extern "C-unwind" fn(),
    id: OnceLock<TimeoutId::Type>,
}

impl Timer {
    /// `handler` runs in a signal handler, so it may only write atomics.
    pub const fn new(handler: extern "C-unwind" fn()) -> Self {
        Self {
            handler,
            id: OnceLock::new(),
        }
    }

    /// Does nothing if the timer is running and expires no later. It can be later after a step back
    /// of the clock. A deadline in the past expires immediately.
    #[inline]
    pub fn expire_by(&self, deadline: Timestamp) {
        // SAFETY: every process that runs SQL has initialized its timers, and the id is registered.
        unsafe {
            let register = || pg_sys::RegisterTimeout(TimeoutId::USER_TIMEOUT, Some(self.handler));
            let id = *self.id.get_or_init(register);
            if !get_timeout_active(id) || get_timeout_finish_time(id) > deadline.0 {
                pg_sys::enable_timeout_at(id, deadline.0);
            }
        }
    }
}
