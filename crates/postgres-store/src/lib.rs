//! Executes store requests in a PostgreSQL database. The crate runs on a thread of the background
//! worker, and does not depend on pgrx, because only the main thread may call the local server.
//!
//! Each request is one transaction in one message, and leaves no state in the server's session. So
//! it works through a pooler in transaction mode, and a suspended client never holds a lock.

mod connection;
mod connection_string;
mod error;
mod libpq;
mod local_server;
mod session;
mod statements;
mod task;

pub use connection_string::check_connection_string;
pub use local_server::LocalServer;
pub use task::PostgresTask;
