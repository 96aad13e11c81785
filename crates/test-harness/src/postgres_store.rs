//! A PostgreSQL server that is a store. An ordinary role owns each store database.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::server::PASSWORD;
use crate::{Server, Session, TempDirectory};

const DEFAULT_DATABASE: &str = "ids";

/// A stopped server with the role and the default database, which each store copies.
static TEMPLATE: LazyLock<Server> = LazyLock::new(|| {
    let mut server = Server::default().with_preloading(false);
    server.start();
    server.create_store_database();
    server.stop();
    server
});

/// Returns a password file with the password of every role on every test server.
pub fn get_password_file() -> &'static Path {
    static FILE: LazyLock<(PathBuf, TempDirectory)> = LazyLock::new(|| {
        let directory = TempDirectory::default();
        let path = directory.write_private_file("pgpass", format!("*:*:*:*:{}\n", *PASSWORD));
        (path, directory)
    });
    &FILE.0
}

impl Server {
    /// The address of the database that `create_store_database` creates.
    pub fn get_store_address(&self) -> PostgresStoreAddress {
        PostgresStoreAddress {
            port: self.port,
            database: DEFAULT_DATABASE.into(),
        }
    }

    /// Creates the role `snowflake` and its database `ids`.
    pub fn create_store_database(&self) {
        self.create_role("snowflake");
        self.connect().execute(&format!(
            "CREATE DATABASE {DEFAULT_DATABASE} OWNER snowflake STRATEGY file_copy"
        ));
    }

    /// Creates an ordinary role whose password is in `get_password_file`.
    pub fn create_role(&self, name: &str) {
        self.connect().execute(&format!(
            "CREATE ROLE {name} LOGIN PASSWORD '{}'",
            *PASSWORD
        ));
    }
}

/// Displays as a connection string.
#[derive(Clone)]
pub struct PostgresStoreAddress {
    pub port: u16,
    pub database: String,
}

impl PostgresStoreAddress {
    /// Connects as the role that owns the database.
    pub fn connect(&self) -> Session {
        let Self { port, database } = self;
        let url = format!(
            "postgresql://snowflake:{}@127.0.0.1:{port}/{database}",
            *PASSWORD
        );
        Session::connect(&url).unwrap()
    }
}

impl fmt::Display for PostgresStoreAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "host=127.0.0.1 port={} dbname={} user=snowflake passfile={}",
            self.port,
            self.database,
            get_password_file().display()
        )
    }
}

pub struct PostgresStore {
    pub server: Server,
}

impl Default for PostgresStore {
    /// Returns a stopped server.
    fn default() -> Self {
        Self {
            server: TEMPLATE.clone_with_cp(),
        }
    }
}

impl PostgresStore {
    /// Returns a new, empty database on a server that all tests in this process share.
    pub fn create_shared_database() -> PostgresStoreAddress {
        static SHARED_STORE: LazyLock<PostgresStore> =
            LazyLock::new(PostgresStore::start_standalone);
        static DATABASE_COUNT: AtomicU32 = AtomicU32::new(0);
        let database = format!("test_{}", DATABASE_COUNT.fetch_add(1, Ordering::Relaxed));
        let server = &SHARED_STORE.server;
        server.connect().execute(&format!(
            "CREATE DATABASE {database} OWNER snowflake STRATEGY file_copy"
        ));
        PostgresStoreAddress {
            port: server.port,
            database,
        }
    }

    pub fn start_standalone() -> Self {
        let mut store = Self::default();
        store.server.start();
        store
    }

    pub fn get_address(&self) -> PostgresStoreAddress {
        self.server.get_store_address()
    }

    /// The server must be stopped.
    pub fn delete_data(&self) {
        fs::remove_dir_all(self.server.get_data_directory()).unwrap();
        self.server
            .copy_data_directory_from(&TEMPLATE.get_data_directory());
    }

    /// Copies the data of a stopped server, for `restore_backup`.
    pub fn create_backup(&self) {
        let backup_path = self.server.directory.join("backup");
        fs::rename(self.server.get_data_directory(), &backup_path).unwrap();
        self.server.copy_data_directory_from(&backup_path);
    }

    /// The server must be stopped.
    pub fn restore_backup(&self) {
        let data_directory = self.server.get_data_directory();
        fs::remove_dir_all(&data_directory).unwrap();
        fs::rename(self.server.directory.join("backup"), data_directory).unwrap();
    }
}

impl fmt::Display for PostgresStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_address().fmt(formatter)
    }
}
