//! Executes store requests in ZooKeeper. The crate runs on a thread of the background worker, and
//! does not depend on pgrx, because only the main thread may call PostgreSQL.

#![forbid(unsafe_code)]

mod acl;
mod connect;
mod diagnose;
mod error;
mod session;
mod task;
mod tls;
mod watch;

pub use task::ZooKeeperTask;
