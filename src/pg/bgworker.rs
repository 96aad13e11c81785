//! The life cycle of a background worker: registration, signals, threads and exit.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};
use pgrx::bgworkers::{
    BackgroundWorker, BackgroundWorkerBuilder, BgWorkerStartTime, SignalWakeFlags,
};
use pgrx::prelude::*;

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// `entry_point` is a symbol defined with [`export_worker_main`].
fn describe_worker(process_name: &str, entry_point: &str) -> BackgroundWorkerBuilder {
    BackgroundWorkerBuilder::new(process_name)
        .set_library("snowflake")
        .set_function(entry_point)
        .enable_spi_access()
        .set_start_time(BgWorkerStartTime::ConsistentState)
}

/// Called during preloading. The postmaster starts the worker, and restarts it after each exit.
pub fn register_static_worker(process_name: &str, entry_point: &str) {
    describe_worker(process_name, entry_point)
        .set_restart_time(Some(RESTART_DELAY))
        .load();
}

/// Returns false if no background worker slot is free. The worker is not restarted, because its
/// registration would outlive the shared memory at a crash, and each crash would add a worker.
pub fn launch_dynamic_worker(process_name: &str, entry_point: &str) -> bool {
    describe_worker(process_name, entry_point)
        .set_restart_time(None)
        .load_dynamic()
        .is_ok()
}

/// Lists the worker in `pg_stat_activity`. With no database, it does not block DROP DATABASE, and no
/// setting of a role or a database applies to it.
pub fn connect_without_database() {
    BackgroundWorker::connect_worker_to_spi(None, None);
}

/// Exports `$symbol` as an entry point that runs `$main`.
macro_rules! export_worker_main {
    ($symbol:ident, $main:path) => {
        #[allow(unsafe_code, reason = "PostgreSQL finds the entry point by its name")]
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $symbol(_argument: pgrx::pg_sys::Datum) {
            $crate::pg::fmgr::run_guarded(|| $crate::pg::bgworker::run_worker_process($main));
        }
    };
}
pub(crate) use export_worker_main;

/// Runs `main`, and exits so that the postmaster starts a static worker again.
pub fn run_worker_process(main: fn()) -> ! {
    // The handler of SIGINT only sets a flag, so `pg_cancel_backend()` has no effect.
    let signals = SignalWakeFlags::SIGHUP | SignalWakeFlags::SIGTERM | SignalWakeFlags::SIGINT;
    BackgroundWorker::attach_signal_handlers(signals);
    main();
    // SAFETY: no value with a destructor is live. The postmaster restarts a worker that exits with 1,
    // unless it is shutting down, and unregisters a worker that exits with 0.
    unsafe { pg_sys::proc_exit(1) };
    #[allow(
        unreachable_code,
        reason = "the binding returns `()` on PostgreSQL 18, and `!` on 15"
    )]
    {
        unreachable!("proc_exit returned")
    }
}

/// Calls `callback` at every exit of this process that does not reset shared memory, which includes
/// an exit after an error or a panic.
pub fn register_exit_callback(callback: fn()) {
    #[pg_guard]
    extern "C-unwind" fn run_callback(_exit_code: i32, argument: pg_sys::Datum) {
        // SAFETY: the argument is the function pointer that was registered below.
        let callback = unsafe { std::mem::transmute::<*mut (), fn()>(argument.cast_mut_ptr()) };
        callback();
    }
    // SAFETY: the library is never unloaded, so both function pointers stay valid.
    unsafe { pg_sys::before_shmem_exit(Some(run_callback), (callback as *const ()).into()) };
}

/// Whether a SIGTERM has arrived.
pub fn is_shutdown_requested() -> bool {
    // pgrx clears its flag when it is read.
    static IS_REQUESTED: AtomicBool = AtomicBool::new(false);
    IS_REQUESTED.fetch_or(BackgroundWorker::sigterm_received(), Relaxed);
    IS_REQUESTED.load(Relaxed)
}

/// Rereads the configuration files if a SIGHUP has arrived, and returns whether one has.
pub fn process_reload_request() -> bool {
    let is_requested = BackgroundWorker::sighup_received();
    if is_requested {
        // SAFETY: this is the worker's main thread, outside any signal handler.
        unsafe { pg_sys::ProcessConfigFile(pg_sys::GucContext::PGC_SIGHUP) };
    }
    is_requested
}

/// PostgreSQL's signal handlers assume the main thread. Threads that `body` starts inherit the mask.
pub fn spawn_thread_with_signals_blocked(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    // BackgroundWorkerBlockSignals would leave SIGQUIT unblocked.
    let previous_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let result = std::thread::Builder::new().name(name.into()).spawn(body);
    previous_mask.thread_set_mask()?;
    result.map(drop)
}
