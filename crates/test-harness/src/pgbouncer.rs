//! PgBouncer in transaction mode, in front of a store database.

use std::net::TcpStream;
use std::process::Child;

use crate::os::{self, TempDirectory, allocate_port, build_unprivileged_command};
use crate::server::PASSWORD;
use crate::{PostgresStoreAddress, wait_until};

pub struct PgBouncer {
    directory: TempDirectory,
    pub address: PostgresStoreAddress,
    process: Child,
}

impl PgBouncer {
    /// Uses at most `pool_size` connections to `target`, in turn. It resets a connection after each
    /// transaction, so a client that depends on session state fails.
    pub fn start(target: &PostgresStoreAddress, pool_size: u32) -> Self {
        let directory = TempDirectory::default();
        let port = allocate_port();
        let auth_file = directory.write_file("users", format!("\"snowflake\" \"{}\"\n", *PASSWORD));
        let config = format!(
            "[databases]\n{database} = host=127.0.0.1 port={}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nlisten_backlog = 4096\n\
             unix_socket_dir =\nauth_type = md5\nauth_file = {}\npool_mode = transaction\n\
             default_pool_size = {pool_size}\nmax_client_conn = 4096\nserver_round_robin = 1\n\
             server_login_retry = 1\nserver_reset_query_always = 1\nlog_connections = 0\n\
             log_disconnections = 0\nstats_users = snowflake\n",
            target.port,
            auth_file.display(),
            database = target.database,
        );
        let mut command = build_unprivileged_command("/usr/sbin/pgbouncer");
        command.arg(directory.write_file("pgbouncer.ini", config));
        let pooler = Self {
            process: os::spawn_server(command, &directory),
            directory,
            address: PostgresStoreAddress {
                port,
                database: target.database.clone(),
            },
        };
        wait_until("PgBouncer startup", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        pooler
    }

    /// Returns the number of queries that clients have sent to the database.
    pub fn count_requests(&self) -> u64 {
        let console = PostgresStoreAddress {
            port: self.address.port,
            database: "pgbouncer".into(),
        };
        let rows = console.connect().query_text("SHOW STATS_TOTALS");
        let prefix = format!("{}|", self.address.database);
        let row = rows.lines().find(|row| row.starts_with(&prefix));
        row.map_or(0, |row| row.split('|').nth(2).unwrap().parse().unwrap())
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.directory.print_log_tail(self.address.port);
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
