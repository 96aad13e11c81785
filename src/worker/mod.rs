//! Code that runs in the background worker. It drives the lease state machine, and does the I/O that
//! the state machine requests.

mod accepted_settings;
mod auth_file;
mod config_entries;
mod config_loader;
mod data_mark;
mod data_scan;
mod database_scan;
mod entry_point;
mod event_loop;
mod file_identity;
mod state_file;
mod status_publisher;
mod store_thread;
