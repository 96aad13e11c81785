//! The start of the postmaster, and the exit of a process that has other threads.

use std::sync::Once;

use pgrx::pg_sys;

/// The result of `pg_postmaster_start_time()`, in microseconds since 1970.
pub fn get_postmaster_start_time_us() -> i64 {
    const POSTGRES_EPOCH_US: i64 = 946_684_800_000_000;
    // SAFETY: the postmaster sets the value before it starts any other process.
    POSTGRES_EPOCH_US + unsafe { pg_sys::PgStartTime }
}

/// Makes this process exit after PostgreSQL has released its shared resources, without running the
/// exit handlers of C libraries. Those of OpenSSL and Kerberos free memory that a thread in libpq can
/// still be using, and a crash of this process would restart the whole server.
pub fn skip_library_exit_handlers() {
    extern "C-unwind" fn exit_immediately(exit_code: i32, _argument: pg_sys::Datum) {
        // SAFETY: `proc_exit` runs this callback after it has detached from shared memory.
        unsafe { nix::libc::_exit(exit_code) }
    }
    static REGISTRATION: Once = Once::new();
    REGISTRATION.call_once(|| {
        // SAFETY: this is the main thread, and the library is never unloaded.
        unsafe { pg_sys::on_proc_exit(Some(exit_immediately), pg_sys::Datum::null()) }
    });
}
