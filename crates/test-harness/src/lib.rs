//! Starts real PostgreSQL and ZooKeeper servers on loopback and injects faults. It uses only the
//! extension's public interface. Run dependent programs through `scripts/with-servers`.

mod crash_log;
mod ids;
mod load;
mod markdown;
mod os;
mod patroni;
mod pgbouncer;
mod postgres_store;
mod proxy;
mod run_mode;
mod server;
mod session;
mod state_file;
mod store;
mod wait;
mod zookeeper;
mod zookeeper_nodes;

pub use ids::{
    assert_increasing, assert_precedes, assert_unique, count_duplicates, decode_unix_ms,
    decode_worker_id,
};
pub use load::{LoadGenerator, LoadResult};
pub use markdown::{
    CodeBlock, find_code_blocks, get_project_path, list_project_directory, parse_code_blocks,
    read_project_file,
};
pub use nix::sys::signal::Signal;
pub use os::{TempDirectory, allocate_port, build_unprivileged_command, run_checked, send_signal};
pub use patroni::PatroniMember;
pub use pgbouncer::PgBouncer;
pub use postgres_store::{PostgresStore, PostgresStoreAddress, get_password_file};
pub use proxy::{Proxy, ProxyMode};
pub use run_mode::{get_store_kind, is_preloading_default};
pub use server::{Server, get_major_version, read_pg_config};
pub use session::{Session, SqlError};
pub use store::{
    PoolEditor, StoreAddress, StoreKind, StoreServer, create_shared_pool, is_postgres_address,
};
pub use wait::{read_unix_ms, run_in_parallel, sleep_ms, wait_for_value, wait_until};
pub use zookeeper::ZooKeeper;
pub use zookeeper_nodes::{NodeClient, NodeError, ZooKeeperAddress};
