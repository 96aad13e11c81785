//! An asynchronous connection with timeouts. libpq blocks, so each call runs on another thread.

use std::net::Shutdown;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::spawn_blocking;

use crate::error::{DatabaseError, DatabaseResult};
use crate::libpq::{BlockingConnection, Row};

const DEFAULT_OPTIONS: [(&str, &str); 3] = [
    ("target_session_attrs", "read-write"),
    // In seconds, for each host. A holder must reach the next host within the registration period.
    ("connect_timeout", "3"),
    ("fallback_application_name", "snowflake"),
];

pub struct Connection {
    /// A running query has the second reference.
    blocking: Arc<Mutex<BlockingConnection>>,
    /// A duplicate of libpq's socket. `peek` and `shutdown` also work on a Unix-domain socket.
    socket: TcpStream,
}

impl Connection {
    pub async fn connect(connection_string: &str) -> DatabaseResult<Self> {
        let connection_string = connection_string.to_owned();
        let connect = move || BlockingConnection::connect(&connection_string, &DEFAULT_OPTIONS);
        let blocking = spawn_blocking(connect).await.expect("no panic")?;
        let socket = blocking.duplicate_socket()?;
        Ok(Self {
            blocking: Arc::new(Mutex::new(blocking)),
            socket: TcpStream::from_std(socket.into())?,
        })
    }

    /// Starts `sql` at once. After a timeout, the connection must be dropped.
    pub fn execute(
        &self,
        sql: String,
        timeout: Duration,
    ) -> impl Future<Output = DatabaseResult<Vec<Row>>> + use<> {
        let blocking = Arc::clone(&self.blocking);
        let query = spawn_blocking(move || blocking.lock().expect("no panic").execute(&sql));
        let query = tokio::time::timeout(timeout, query);
        async move {
            match query.await {
                Ok(result) => Ok(result.expect("no panic")?),
                Err(_) => Err(DatabaseError::from_timeout(timeout)),
            }
        }
    }

    /// Waits until the server sends a message to an idle connection, or closes it.
    pub async fn wait_for_input(&self) {
        // The next query reports an error.
        let _ = self.socket.peek(&mut [0]).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The shutdown ends a running query, whose thread then frees the connection.
        if Arc::strong_count(&self.blocking) > 1
            && let Ok(socket) = self.socket.as_fd().try_clone_to_owned()
        {
            let _ = std::net::TcpStream::from(socket).shutdown(Shutdown::Both);
        }
    }
}
