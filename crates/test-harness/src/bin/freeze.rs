//! `make freeze`: stores the install script of the current version in `sql/releases`, and what real
//! servers of that version write in `tests/data`. `tests/upgrade` reads both.

use std::fs;

use harness::{
    PostgresStore, Server, StoreAddress, ZooKeeper, get_project_path, read_pg_config, run_checked,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const USER_OBJECTS: &str = "
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next());
    CREATE INDEX ON orders (snowflake_timestamp(id));
    CREATE VIEW decoded AS SELECT * FROM orders, snowflake_decode(id)
        WHERE snowflake_between(id, '2021-01-01Z', 'infinity');
    INSERT INTO orders VALUES (2440808922390531)";

fn main() {
    let script_name = format!("snowflake--{VERSION}.sql");
    fs::copy(
        format!("{}/extension/{script_name}", read_pg_config("--sharedir")),
        get_project_path(&format!("sql/releases/{script_name}")),
    )
    .unwrap();
    write_fixed_id_fixtures();
    write_zookeeper_fixtures();
    write_postgres_fixtures();
}

fn write_fixed_id_fixtures() {
    let server = Server::with_fixed_worker_id(10).with_setting("snowflake.datacenter_id", 4);
    let mut server = start_generating(server);
    server
        .connect()
        .execute(&format!("{USER_OBJECTS}; CHECKPOINT"));
    write_fixture("dump.sql", &dump_database(&server, "postgres"));
    kill_and_write_state_file(&mut server, "snowflake.state");
    let page = server.directory.read_file("data/global/9673");
    let record = &page[page.find("format=").unwrap()..];
    write_fixture("data-mark", record.trim_end_matches('\0'));
}

fn write_zookeeper_fixtures() {
    let zookeeper = ZooKeeper::start_standalone();
    let mut server = start_generating(Server::with_store(&zookeeper));
    let slot = server.get_status("datacenter_id || '-' || worker_id");
    let mut pool = StoreAddress::from(&zookeeper.address).connect();
    write_fixture(
        "live",
        &hide_host(&server, &pool.get_data(&format!("live-{slot}"))),
    );
    kill_and_write_state_file(&mut server, "zookeeper.state");
    write_fixture("slot", &pool.get_data(&format!("slot-{slot}")));
    for name in ["layout", "pool"] {
        write_fixture(name, &pool.get_data(name));
    }
}

fn write_postgres_fixtures() {
    let store = PostgresStore::start_standalone();
    let address = store.get_address();
    let mut server = start_generating(Server::with_store(&address));
    kill_and_write_state_file(&mut server, "postgres.state");
    let dump = dump_database(&store.server, &address.database);
    write_fixture("store.sql", &hide_host(&server, &dump));
}

fn start_generating(server: Server) -> Server {
    let server = server.start_with_extension();
    server.generate_id();
    server
}

/// A clean shutdown would shorten the lease and remove the live node.
fn kill_and_write_state_file(server: &mut Server, name: &str) {
    server.kill();
    write_fixture(name, &server.directory.read_file("data/snowflake.state"));
}

/// Omits comments, empty lines, and the psql commands that older minor releases do not know.
fn dump_database(server: &Server, database: &str) -> String {
    let dump = run_checked(server.build_command("pg_dump").arg(database));
    let is_omitted = |line: &str| {
        let prefixes = ["--", "\\restrict", "\\unrestrict"];
        line.is_empty() || prefixes.iter().any(|prefix| line.starts_with(prefix))
    };
    let lines = dump.lines().filter(|line| !is_omitted(line));
    lines.map(|line| format!("{line}\n")).collect()
}

fn hide_host(server: &Server, text: &str) -> String {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    text.replace(&format!("{}:{}", host.trim(), server.port), "db1:5432")
}

fn write_fixture(name: &str, content: &str) {
    let directory = get_project_path(&format!("tests/data/release-{VERSION}"));
    fs::create_dir_all(&directory).unwrap();
    fs::write(directory.join(name), content).unwrap();
}
