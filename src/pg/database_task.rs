//! A short-lived background worker that runs one transaction in one database.

use pgrx::bgworkers::{
    BackgroundWorker, BackgroundWorkerBuilder, BackgroundWorkerStatus, DynamicBackgroundWorker,
};
use pgrx::pg_sys::{self, Datum, Oid};

pub struct DatabaseTask(DynamicBackgroundWorker);

impl DatabaseTask {
    /// `entry_point` is a symbol defined with [`export_database_task`]. With no `database`, the task
    /// can read only shared catalogs. Returns `None` if no background worker slot is free.
    pub fn launch(process_name: &str, entry_point: &str, database: Option<Oid>) -> Option<Self> {
        let builder = BackgroundWorkerBuilder::new(process_name)
            .set_library("snowflake")
            .set_function(entry_point)
            .set_argument(Some(database.unwrap_or(Oid::INVALID).into()))
            .set_notify_pid(std::process::id() as i32)
            .enable_spi_access();
        builder.load_dynamic().ok().map(Self)
    }

    pub fn has_exited(&self) -> bool {
        !matches!(
            self.0.pid(),
            Ok(_) | Err(BackgroundWorkerStatus::NotYetStarted)
        )
    }
}

/// Exports `$symbol` as an entry point that runs `$main` in a transaction.
macro_rules! export_database_task {
    ($symbol:ident, $main:path) => {
        #[allow(unsafe_code, reason = "PostgreSQL finds the entry point by its name")]
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $symbol(argument: pgrx::pg_sys::Datum) {
            $crate::pg::fmgr::run_guarded(|| {
                $crate::pg::database_task::run_database_task(argument, $main);
                pgrx::pg_sys::Datum::null()
            });
        }
    };
}
pub(crate) use export_database_task;

/// The task runs as the bootstrap superuser, so it overrides the database's `search_path`. SIGTERM
/// keeps its default handler, which ends the process.
pub fn run_database_task(argument: Datum, main: fn(Option<Oid>)) {
    let database = Oid::from_u32(argument.value() as u32);
    // SAFETY: this is the start of a background worker that was registered with a database
    // connection, and the strings end in NUL.
    unsafe {
        pg_sys::BackgroundWorkerUnblockSignals();
        pg_sys::BackgroundWorkerInitializeConnectionByOid(
            database,
            Oid::INVALID,
            pg_sys::BGWORKER_BYPASS_ALLOWCONN as _,
        );
        pg_sys::SetConfigOption(
            c"search_path".as_ptr(),
            c"pg_catalog, pg_temp".as_ptr(),
            pg_sys::GucContext::PGC_SUSET,
            pg_sys::GucSource::PGC_S_OVERRIDE,
        );
    }
    BackgroundWorker::transaction(|| main((database != Oid::INVALID).then_some(database)));
}
