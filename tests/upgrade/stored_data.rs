//! The state files, nodes and dumps that each release wrote, in tests/data/release-*.

use harness::{
    PostgresStore, Server, StoreAddress, StoreKind, ZooKeeper, decode_unix_ms, decode_worker_id,
    list_project_directory, read_project_file, read_unix_ms, wait_for_value,
};
use snowflake_core::record::DataMark;
use snowflake_core::time::UnixMs;

use super::list_frozen_versions;
use crate::support::{HOUR_MS, assert_in_range, build_default_server, start_default_server};

/// The files that one release wrote.
struct ReleaseFixtures {
    version: String,
}

impl ReleaseFixtures {
    /// Yields those of every release that has a frozen script.
    fn iter_all() -> impl Iterator<Item = Self> {
        let versions = list_frozen_versions().into_iter();
        versions
            .inspect(|version| println!("release {version}"))
            .map(|version| Self { version })
    }

    /// Release 0.1.0 has no pool id, no PostgreSQL store and no mark in the data.
    fn iter_with_pool_id() -> impl Iterator<Item = Self> {
        Self::iter_all().filter(Self::has_pool_id)
    }

    fn has_pool_id(&self) -> bool {
        self.version != "0.1.0"
    }

    fn read_file(&self, name: &str) -> String {
        read_project_file(&format!("tests/data/release-{}/{name}", self.version))
    }

    fn read_field(&self, name: &str, key: &str) -> String {
        let prefix = format!("{key}=");
        let record = self.read_file(name);
        let value = record.lines().find_map(|line| line.strip_prefix(&prefix));
        value.unwrap().into()
    }

    fn read_unix_ms(&self, name: &str, key: &str) -> i64 {
        self.read_field(name, key).parse::<UnixMs>().unwrap().0
    }

    fn write_shared_nodes(&self, address: &StoreAddress) {
        let mut pool = address.connect();
        pool.set_data("layout", &self.read_file("layout"));
        if self.has_pool_id() {
            pool.set_data("pool", &self.read_file("pool"));
        }
    }

    /// Asserts that a server with the state file `name` renews that lease, and claims nothing.
    fn assert_lease_resumes(&self, name: &str, address: &StoreAddress) {
        let mark_ms = self.read_unix_ms(name, "mark");
        let server = Server::with_store(address).with_clock_offset(mark_ms - read_unix_ms());
        let state_file = self.read_file(name);
        server
            .directory
            .write_file("data/snowflake.state", state_file);
        server.make_state_file_original();
        let server = server.start_with_extension();
        server.wait_for_status("state = 'ready' AND renewals > 0");
        assert_eq!(
            server.get_status("pool_id, worker_id, claims"),
            format!(
                "{}|{}|0",
                self.read_field(name, "pool_id"),
                self.read_field(name, "worker_id")
            )
        );
        assert_in_range(decode_unix_ms(server.generate_id()), mark_ms..);
    }
}

#[test]
fn every_fixture_directory_has_frozen_script() {
    let directories = list_project_directory("tests/data", "");
    let versions: Vec<&str> = directories
        .iter()
        .filter_map(|path| path.strip_prefix("tests/data/release-"))
        .collect();
    assert_eq!(versions, list_frozen_versions());
}

#[test]
fn fixed_id_continues_at_mark_of_state_file() {
    for fixtures in ReleaseFixtures::iter_all() {
        let mark_ms = fixtures.read_unix_ms("snowflake.state", "mark");
        let server = build_default_server().with_clock_offset(mark_ms - HOUR_MS - read_unix_ms());
        let state_file = fixtures.read_file("snowflake.state");
        server
            .directory
            .write_file("data/snowflake.state", state_file);
        server.simulate_reboot();
        assert_eq!(
            decode_unix_ms(server.start_with_extension().generate_id()),
            mark_ms
        );
    }
}

#[test]
fn data_mark_decodes() {
    for fixtures in ReleaseFixtures::iter_with_pool_id() {
        let identity = fixtures.read_field("data-mark", "proof").parse().unwrap();
        let mark = DataMark::decode(fixtures.read_file("data-mark").as_bytes(), &identity).unwrap();
        assert_eq!((mark.slot.datacenter_id, mark.slot.worker_id), (4, 10));
        assert_eq!(
            mark.high_water_mark.0,
            fixtures.read_unix_ms("data-mark", "mark")
        );
        assert!(mark.origin.is_original());
    }
}

#[test]
fn claim_starts_after_reservation_in_zookeeper_nodes() {
    for fixtures in ReleaseFixtures::iter_all() {
        let address = StoreKind::ZooKeeper.create_shared_pool();
        fixtures.write_shared_nodes(&address);
        let mut pool = address.connect();
        // Worker id 10 is free but reserved. All others are live.
        for worker_id in 0..32 {
            let node_kind = if worker_id == 10 { "slot" } else { "live" };
            pool.set_data(
                &format!("{node_kind}-0-{worker_id}"),
                &fixtures.read_file(node_kind),
            );
        }
        let reserved_until_ms = fixtures.read_unix_ms("slot", "reserved_until");
        let server = Server::with_store(&address)
            .with_setting("snowflake.lease", "1d")
            .with_clock_offset(reserved_until_ms - HOUR_MS - read_unix_ms())
            .start_with_extension();
        let id = server.generate_id();
        assert_eq!(
            (decode_worker_id(id), decode_unix_ms(id)),
            (10, reserved_until_ms)
        );
        server.connect().assert_rows(
            "SELECT holder FROM snowflake_workers WHERE worker_id = 0",
            &fixtures.read_field("live", "holder"),
        );
    }
}

#[test]
fn lease_resumes_in_zookeeper() {
    for fixtures in ReleaseFixtures::iter_with_pool_id() {
        // The state file records the chroot, and the fixture has none.
        let zookeeper = ZooKeeper::start_standalone();
        let address = StoreAddress::from(&zookeeper.address);
        fixtures.write_shared_nodes(&address);
        let worker_id = fixtures.read_field("zookeeper.state", "worker_id");
        address
            .connect()
            .set_data(&format!("slot-0-{worker_id}"), &fixtures.read_file("slot"));
        fixtures.assert_lease_resumes("zookeeper.state", &address);
    }
}

#[test]
fn lease_resumes_in_restored_postgres_store() {
    for fixtures in ReleaseFixtures::iter_with_pool_id() {
        let store = PostgresStore::start_standalone();
        let address = store.get_address();
        store
            .server
            .run_psql(&address.database, &fixtures.read_file("store.sql"));
        let address = StoreAddress::Postgres(address);
        // A lease holder would restore lost rows, so a server of another datacenter reads them first.
        let reader = Server::with_store(&address)
            .with_setting("snowflake.datacenter_id", 1)
            .start_with_extension();
        let sql = "SELECT worker_id, (extract(epoch FROM reserved_until) * 1000)::int8
                   FROM snowflake_workers WHERE datacenter_id = 0";
        // The first read of a restored store fails.
        let rows = wait_for_value(
            "the worker list",
            || reader.connect().try_query(sql),
            Result::is_ok,
        );
        let worker_id = fixtures.read_field("postgres.state", "worker_id");
        let reserved_until_ms = fixtures.read_unix_ms("postgres.state", "reserved_until");
        assert_eq!(rows, Ok(format!("{worker_id}|{reserved_until_ms}")));
        fixtures.assert_lease_resumes("postgres.state", &address);
    }
}

#[test]
fn dump_restores() {
    for fixtures in ReleaseFixtures::iter_all() {
        let (server, mut session) = start_default_server();
        server.run_psql("postgres", &fixtures.read_file("dump.sql"));
        session.execute("INSERT INTO orders DEFAULT VALUES");
        session.assert_rows(
            "SELECT count(*), min(created_at) FROM decoded",
            "2|2021-11-17 09:38:54.195+00",
        );
    }
}
