//! Either kind of store, for the tests that run against both.

use std::fmt;

use crate::{
    NodeClient, NodeError, PostgresStore, PostgresStoreAddress, Session, ZooKeeper,
    ZooKeeperAddress, run_mode,
};

const ZOOKEEPER_ROOT: &str = "/snowflake";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    ZooKeeper,
    Postgres,
}

impl StoreKind {
    /// The value of `snowflake_status.mode`.
    pub fn get_mode(self) -> &'static str {
        match self {
            Self::ZooKeeper => "zookeeper",
            Self::Postgres => "postgres",
        }
    }

    /// Returns a new, empty pool on a server that all tests in this process share.
    pub fn create_shared_pool(self) -> StoreAddress {
        match self {
            Self::ZooKeeper => StoreAddress::ZooKeeper(ZooKeeper::create_shared_chroot()),
            Self::Postgres => StoreAddress::Postgres(PostgresStore::create_shared_database()),
        }
    }
}

/// Returns a new, empty pool in the store that `SNOWFLAKE_TEST_STORE` selects.
pub fn create_shared_pool() -> StoreAddress {
    run_mode::get_store_kind().create_shared_pool()
}

/// Whether `address` is a libpq connection string or URI, and not a ZooKeeper connect string.
pub fn is_postgres_address(address: &str) -> bool {
    address.contains('=') || address.starts_with("postgres")
}

/// Displays as the value of `snowflake.zookeeper` or `snowflake.postgres`.
#[derive(Clone)]
pub enum StoreAddress {
    ZooKeeper(ZooKeeperAddress),
    Postgres(PostgresStoreAddress),
}

impl StoreAddress {
    pub fn get_port(&self) -> u16 {
        match self {
            Self::ZooKeeper(address) => address.port,
            Self::Postgres(address) => address.port,
        }
    }

    pub(crate) fn with_port(mut self, port: u16) -> Self {
        match &mut self {
            Self::ZooKeeper(address) => address.port = port,
            Self::Postgres(address) => address.port = port,
        }
        self
    }

    pub fn connect(&self) -> PoolEditor {
        match self {
            Self::ZooKeeper(address) => PoolEditor::ZooKeeper(Box::new(address.connect())),
            Self::Postgres(address) => PoolEditor::Postgres(Box::new(address.connect())),
        }
    }
}

impl From<&StoreAddress> for StoreAddress {
    fn from(address: &StoreAddress) -> Self {
        address.clone()
    }
}

impl From<&ZooKeeperAddress> for StoreAddress {
    fn from(address: &ZooKeeperAddress) -> Self {
        Self::ZooKeeper(address.clone())
    }
}

impl fmt::Display for StoreAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZooKeeper(address) => address.fmt(formatter),
            Self::Postgres(address) => address.fmt(formatter),
        }
    }
}

/// Reads and modifies the nodes of a pool by name, as an operator does with `zkCli` or `psql`.
pub enum PoolEditor {
    ZooKeeper(Box<NodeClient>),
    Postgres(Box<Session>),
}

impl PoolEditor {
    /// Returns the sorted names, or none if the pool does not exist.
    pub fn list_nodes(&mut self) -> Vec<String> {
        match self {
            Self::ZooKeeper(client) => match client.list_children(ZOOKEEPER_ROOT) {
                Err(NodeError::NoNode) => Vec::new(),
                result => result.unwrap(),
            },
            Self::Postgres(session) => {
                let sql = "SELECT name FROM snowflake_store.nodes UNION ALL
                           SELECT name FROM snowflake_store.live_nodes WHERE expires_at > now()
                           ORDER BY 1";
                match session.try_query(sql) {
                    Err(error) if error.sqlstate.as_deref() == Some("42P01") => Vec::new(),
                    result => result.unwrap().lines().map(String::from).collect(),
                }
            }
        }
    }

    /// Reads a persistent node.
    pub fn get_data(&mut self, name: &str) -> String {
        match self {
            Self::ZooKeeper(client) => client.get_data(&format_path(name)).unwrap(),
            Self::Postgres(session) => session.query_text(&format!(
                "SELECT data FROM snowflake_store.nodes WHERE name = '{name}'"
            )),
        }
    }

    /// Writes a persistent node, and creates it if necessary.
    pub fn set_data(&mut self, name: &str, data: &str) {
        match self {
            Self::ZooKeeper(client) => client.set_data(&format_path(name), data).unwrap(),
            Self::Postgres(session) => {
                session.execute(include_str!(
                    "../../postgres-store/src/sql/create_tables.sql"
                ));
                session.execute(&format!(
                    "INSERT INTO snowflake_store.nodes AS node VALUES ('{name}', $${data}$$)
                     ON CONFLICT (name) DO UPDATE SET data = excluded.data, version = node.version # 1"
                ));
            }
        }
    }

    pub fn delete_node(&mut self, name: &str) {
        match self {
            Self::ZooKeeper(client) => client.delete_node(&format_path(name)).unwrap(),
            Self::Postgres(session) => {
                let is_live = name.starts_with("live-");
                let table = if is_live { "live_nodes" } else { "nodes" };
                session.assert_rows(
                    &format!(
                        "DELETE FROM snowflake_store.{table} WHERE name = '{name}' RETURNING name"
                    ),
                    name,
                );
            }
        }
    }

    /// Deletes the root node or the schema, with all nodes.
    pub fn delete_pool(&mut self) {
        match self {
            Self::ZooKeeper(client) => client.delete_with_children(ZOOKEEPER_ROOT).unwrap(),
            Self::Postgres(session) => {
                // The statement can lose a deadlock with a request.
                let drop_schema = || session.try_query("DROP SCHEMA snowflake_store CASCADE");
                let _ = crate::wait_for_value("a dropped schema", drop_schema, Result::is_ok);
            }
        }
    }
}

fn format_path(name: &str) -> String {
    format!("{ZOOKEEPER_ROOT}/{name}")
}

/// A store that one test has for itself, so that it can stop it. Displays as its address.
pub enum StoreServer {
    ZooKeeper(ZooKeeper),
    Postgres(PostgresStore),
}

impl Default for StoreServer {
    /// Returns a stopped server of the kind that `SNOWFLAKE_TEST_STORE` selects.
    fn default() -> Self {
        Self::new(run_mode::get_store_kind())
    }
}

impl StoreServer {
    /// Returns a stopped server.
    pub fn new(kind: StoreKind) -> Self {
        match kind {
            StoreKind::ZooKeeper => Self::ZooKeeper(ZooKeeper::default()),
            StoreKind::Postgres => Self::Postgres(PostgresStore::default()),
        }
    }

    pub fn start_standalone() -> Self {
        let mut server = Self::default();
        server.start();
        server
    }

    pub fn get_address(&self) -> StoreAddress {
        match self {
            Self::ZooKeeper(server) => StoreAddress::ZooKeeper(server.address.clone()),
            Self::Postgres(store) => StoreAddress::Postgres(store.get_address()),
        }
    }

    pub fn start(&mut self) {
        match self {
            Self::ZooKeeper(server) => server.start(),
            Self::Postgres(store) => store.server.start(),
        }
    }

    /// Does nothing if the server is stopped.
    pub fn kill(&mut self) {
        match self {
            Self::ZooKeeper(server) => server.kill(),
            Self::Postgres(store) if store.server.is_running() => store.server.kill(),
            Self::Postgres(_) => {}
        }
    }

    /// The server must be stopped.
    pub fn delete_data(&self) {
        match self {
            Self::ZooKeeper(server) => server.delete_data(),
            Self::Postgres(store) => store.delete_data(),
        }
    }

    /// Copies the data of a stopped server, for `restore_backup`.
    pub fn create_backup(&self) {
        match self {
            Self::ZooKeeper(server) => server.create_backup(),
            Self::Postgres(store) => store.create_backup(),
        }
    }

    /// The server must be stopped.
    pub fn restore_backup(&self) {
        match self {
            Self::ZooKeeper(server) => server.restore_backup(),
            Self::Postgres(store) => store.restore_backup(),
        }
    }
}

impl fmt::Display for StoreServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_address().fmt(formatter)
    }
}
