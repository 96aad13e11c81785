//! The only link between backends and the background worker.

pub mod data_scan;
pub mod files;
pub mod launcher;
pub mod request_counter;
pub mod state;
pub mod status;
pub mod worker_list;
