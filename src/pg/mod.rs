//! Safe wrappers around PostgreSQL. This module has all unsafe code, and imports nothing from the
//! rest of the crate.

pub mod bgworker;
pub mod cached_ref;
pub mod catalog;
pub mod clock;
pub mod config_file;
pub mod database_task;
pub mod datum;
pub mod dsm;
pub mod encoding;
pub mod ereport;
pub mod event_trigger;
pub mod fmgr;
pub mod guc;
pub mod hooks;
pub mod latch;
pub mod lock;
pub mod logged_page;
pub mod parallel;
pub mod planner;
pub mod process;
pub mod recovery;
pub mod result_set;
pub mod sequence;
pub mod server;
pub mod shmem;
pub mod spi;
pub mod table_scan;
pub mod timeout;
pub mod transaction;
pub mod window;
