//! A pool of up to 1,024 servers: the production lease state machine and store client, many times in
//! this process, against real stores. The state files are not written.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use harness::{PgBouncer, StoreKind, StoreServer, read_unix_ms, sleep_ms, wait_for_value};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use snowflake_core::config::{Config, LeaseConfig, RawSettings};
use snowflake_core::generator::Generator;
use snowflake_core::lease::{
    LeaseAction, LeaseStateMachine, ServerRole, StartupInput, StoredState,
};
use snowflake_core::store::StoreEvent;
use snowflake_core::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};
use snowflake_store::{ClientIdentity, StoreClient};
use tokio::sync::oneshot;
use tokio::task::LocalSet;

use crate::measure::{measure_ms, print_table_header};

const SERVERS_PER_DATACENTER: usize = 32;
const SERVER_COUNTS: [usize; 4] = [32, 128, 512, 1024];
const POOLER_CONNECTION_COUNT: u32 = 20;
/// The first renewal follows a claim after 20 s, and the later ones are a minute apart.
const FIRST_RENEWAL_DELAY_MS: u64 = 25_000;
const RENEWAL_INTERVAL_MS: u64 = 60_000;

pub fn measure_pool() {
    let (_, max_open_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, max_open_files, max_open_files).unwrap();
    print_table_header(
        "Servers that start at once, 32 in each datacenter. Requests include heartbeats.",
        "Store | Servers | All ready, s | Requests | Requests per server | \
         At rest, requests per s | Ready after a store restart, s",
    );
    for kind in [StoreKind::ZooKeeper, StoreKind::Postgres] {
        for server_count in SERVER_COUNTS {
            measure_pool_size(kind, server_count);
        }
    }
}

fn measure_pool_size(kind: StoreKind, server_count: usize) {
    let mut store = MeasuredStore::start(kind);
    let initial_count = store.count_requests();
    let started_at = Instant::now();
    let pool = ClientPool::start(store.build_settings(), server_count);
    pool.wait_for_ready_count(server_count);
    let ready_seconds = started_at.elapsed().as_secs_f64();
    let request_count = store.count_requests() - initial_count;
    print!(
        "| {kind:?} | {server_count} | {ready_seconds:.2} | {request_count} | {:.1} |",
        request_count as f64 / server_count as f64
    );
    if Some(&server_count) != SERVER_COUNTS.last() {
        return println!(" | |");
    }

    sleep_ms(FIRST_RENEWAL_DELAY_MS);
    let initial_count = store.count_requests();
    sleep_ms(RENEWAL_INTERVAL_MS);
    let request_rate = (store.count_requests() - initial_count) * 1000 / RENEWAL_INTERVAL_MS;
    store.server.kill();
    pool.wait_for_ready_count(0);
    store.server.start();
    let recovery_ms = measure_ms(|| pool.wait_for_ready_count(server_count));
    println!(" {request_rate} | {:.2} |", recovery_ms / 1000.0);
}

/// The PostgreSQL store is behind PgBouncer.
struct MeasuredStore {
    pooler: Option<PgBouncer>,
    server: StoreServer,
}

impl MeasuredStore {
    fn start(kind: StoreKind) -> Self {
        let mut server = StoreServer::new(kind);
        match &mut server {
            StoreServer::ZooKeeper(zookeeper) => {
                zookeeper.extra_config = "forceSync=yes\nclientPortListenBacklog=4096\n".into();
            }
            StoreServer::Postgres(store) => store.server.set_setting("fsync", "on"),
        }
        server.start();
        let pooler = match &server {
            StoreServer::ZooKeeper(_) => None,
            StoreServer::Postgres(store) => Some(PgBouncer::start(
                &store.get_address(),
                POOLER_CONNECTION_COUNT,
            )),
        };
        Self { pooler, server }
    }

    /// Returns the extension's default settings, with the address of this store.
    fn build_settings(&self) -> RawSettings {
        let mut settings = RawSettings {
            zookeeper_root: "/snowflake".into(),
            auth_scheme: "digest".into(),
            layout: "default".into(),
            session_timeout: DurationMs::from_secs(5),
            lease: LeaseConfig {
                duration: DurationMs::from_hours(1),
                max_lead: DurationMs::from_secs(5),
            },
            ..RawSettings::default()
        };
        match &self.pooler {
            Some(pooler) => settings.postgres = pooler.address.to_string(),
            None => settings.zookeeper = self.server.to_string(),
        }
        settings
    }

    fn count_requests(&self) -> u64 {
        match (&self.server, &self.pooler) {
            (StoreServer::ZooKeeper(zookeeper), _) => zookeeper.count_requests(),
            (_, pooler) => pooler.as_ref().unwrap().count_requests(),
        }
    }
}

/// Dropping the pool stops its clients.
struct ClientPool {
    ready_count: Arc<AtomicUsize>,
    _stop_sender: oneshot::Sender<()>,
}

impl ClientPool {
    fn start(mut settings: RawSettings, server_count: usize) -> Self {
        let ready_count = Arc::new(AtomicUsize::new(0));
        let (stop_sender, stop_receiver) = oneshot::channel();
        let pool = Self {
            ready_count: Arc::clone(&ready_count),
            _stop_sender: stop_sender,
        };
        std::thread::spawn(move || {
            // As in separate processes, no client of libpq waits for a free thread.
            let runtime = tokio::runtime::Builder::new_current_thread()
                .max_blocking_threads(server_count)
                .enable_all()
                .build()
                .unwrap();
            let tasks = LocalSet::new();
            for index in 0..server_count {
                settings.datacenter_id = (index / SERVERS_PER_DATACENTER).to_string();
                let config = Config::from_settings(&settings).unwrap();
                tasks.spawn_local(run_client(config, Arc::clone(&ready_count)));
            }
            let _ = tasks.block_on(&runtime, stop_receiver);
        });
        pool
    }

    fn wait_for_ready_count(&self, expected: usize) {
        wait_for_value(
            &format!("{expected} ready servers"),
            || self.ready_count.load(Relaxed),
            |ready_count| *ready_count == expected,
        );
    }
}

/// Does the work of one server's background worker.
async fn run_client(config: Config, ready_count: Arc<AtomicUsize>) {
    let started_at = Instant::now();
    let read_clocks = || ClockReading {
        wall: UnixMs(read_unix_ms()),
        monotonic: MonotonicMs(started_at.elapsed().as_millis() as i64),
    };
    let input = StartupInput {
        stored_state: StoredState::Missing,
        role: ServerRole::Standby,
        data_mark: None,
        is_confirmed: false,
        draw_random: || getrandom::u64().unwrap(),
    };
    let identity = ClientIdentity {
        holder: "benchmark".into(),
        local_server: None,
    };
    let generator = Generator::default();
    let mut machine = LeaseStateMachine::new(&generator, &config, input, read_clocks()).unwrap();
    let mut client = StoreClient::new(config.get_store().unwrap().clone(), identity);
    let mut was_ready = false;
    loop {
        let now = read_clocks();
        let event = match machine.poll_action(now) {
            Some(LeaseAction::Send(request)) => {
                StoreEvent::Response(client.execute_request(request).await)
            }
            Some(LeaseAction::Save(record)) => {
                machine.handle_save_result(Ok(record), now);
                continue;
            }
            Some(_) => continue,
            None => {
                let status = machine.get_status(now);
                let is_ready = status.can_generate && status.is_connected && status.error.is_none();
                match (std::mem::replace(&mut was_ready, is_ready), is_ready) {
                    (false, true) => _ = ready_count.fetch_add(1, Relaxed),
                    (true, false) => _ = ready_count.fetch_sub(1, Relaxed),
                    _ => {}
                }
                let timeout = machine.poll_timeout(now).map_or(Duration::MAX, |deadline| {
                    (deadline - now.monotonic).to_std()
                });
                match tokio::time::timeout(timeout, client.wait_for_event()).await {
                    Ok(event) => event,
                    Err(_) => continue,
                }
            }
        };
        machine.handle_event(event, read_clocks());
    }
}
