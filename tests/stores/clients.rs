//! Blocking clients of the real stores and of the simulation's model, and builders of their requests.

use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, channel};

use harness::{StoreAddress, read_unix_ms};
use snowflake_core::config::{Config, RawSettings, StoreConfig};
use snowflake_core::error::Error;
use snowflake_core::layout::WorkerSlot;
use snowflake_core::record::NodeName;
use snowflake_core::store::{
    NodeChange, ReadScope, Snapshot, StoreEvent, StoreRequest, StoreResponse,
};
use snowflake_core::time::{DurationMs, UnixMs};
use snowflake_store::{ClientIdentity, StoreClient};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::model::{SimulatedConnection, SimulatedStore};

pub const SESSION_TIMEOUT_MS: u64 = 3000;
/// The quotes and the backslash must reach the store as text.
pub const HOLDER: &str = "o'clock \\ \"$$\" host:5432";

pub trait TestClient {
    fn execute(&mut self, request: StoreRequest) -> StoreResponse;
    /// Returns an event other than a response, if one has arrived.
    fn poll_event(&mut self) -> Option<StoreEvent>;

    #[track_caller]
    fn read(&mut self, scope: ReadScope) -> Snapshot {
        match self.execute(StoreRequest::Read(scope)) {
            StoreResponse::Read(snapshot) => snapshot,
            response => panic!("unexpected response to a read: {response:?}"),
        }
    }

    #[track_caller]
    fn read_error(&mut self) -> Error {
        match self.execute(StoreRequest::Read(ReadScope::Pool)) {
            StoreResponse::Failed(error) => error,
            response => panic!("expected a failure, got {response:?}"),
        }
    }

    /// Returns the store's clock, or `None` after a conflict.
    #[track_caller]
    fn write(&mut self, changes: &[NodeChange]) -> Option<UnixMs> {
        match self.execute(StoreRequest::Write(changes.to_vec())) {
            StoreResponse::Written { store_clock } => Some(store_clock.unwrap_or(UnixMs(0))),
            StoreResponse::Conflict => None,
            response => panic!("unexpected response to a write: {response:?}"),
        }
    }

    #[track_caller]
    fn claim(&mut self, slot: WorkerSlot) {
        self.read(ReadScope::Slot(slot));
        let changes = [
            create_node(NodeName::Slot(slot), "claimed"),
            NodeChange::CreateEphemeral(slot),
        ];
        assert!(self.write(&changes).is_some(), "conflict on {slot}");
    }
}

pub enum TestPool {
    Model(Rc<RefCell<SimulatedStore>>),
    Real(StoreAddress),
}

impl TestPool {
    /// Returns a client that has not sent a request. Dropping it is like a crash of its server.
    pub fn create_client(&self) -> Box<dyn TestClient> {
        match self {
            Self::Model(store) => Box::new(ModelClient {
                store: Rc::clone(store),
                connection: SimulatedConnection::default(),
            }),
            Self::Real(address) => Box::new(RealClient::new(address)),
        }
    }

    /// Returns a client with a session.
    pub fn connect(&self) -> Box<dyn TestClient> {
        let mut client = self.create_client();
        client.read(ReadScope::Datacenter(0));
        client
    }
}

struct ModelClient {
    store: Rc<RefCell<SimulatedStore>>,
    connection: SimulatedConnection,
}

impl ModelClient {
    fn run_until_idle(&mut self) {
        let mut store = self.store.borrow_mut();
        while self.connection.run_step(&mut store, UnixMs(read_unix_ms())) {}
    }
}

impl TestClient for ModelClient {
    fn execute(&mut self, request: StoreRequest) -> StoreResponse {
        self.connection.send_request(request);
        self.run_until_idle();
        let events = &mut self.connection.events;
        let is_response = |event: &StoreEvent| matches!(event, StoreEvent::Response(_));
        match events.remove(events.iter().position(is_response).unwrap()) {
            Some(StoreEvent::Response(response)) => response,
            _ => unreachable!(),
        }
    }

    fn poll_event(&mut self) -> Option<StoreEvent> {
        self.run_until_idle();
        self.connection.events.pop_front()
    }
}

impl Drop for ModelClient {
    fn drop(&mut self) {
        if let Some(session) = self.connection.session {
            self.store.borrow_mut().expire_session(session);
        }
    }
}

enum ClientCommand {
    Request(StoreRequest),
    Reconfigure(StoreConfig),
}

/// Runs the production client on a thread, as the background worker does.
pub struct RealClient {
    commands: UnboundedSender<ClientCommand>,
    responses: Receiver<StoreResponse>,
    events: Receiver<StoreEvent>,
}

impl RealClient {
    pub fn new(address: impl Display) -> Self {
        Self::from_config(build_store_config(address))
    }

    pub fn from_config(config: StoreConfig) -> Self {
        let identity = ClientIdentity {
            holder: HOLDER.into(),
            local_server: None,
        };
        let mut client = StoreClient::new(config, identity);
        let (commands, mut command_receiver) = unbounded_channel();
        let (response_sender, responses) = channel();
        let (event_sender, events) = channel();
        let serve_commands = move || async move {
            loop {
                tokio::select! {
                    event = client.wait_for_event() => { _ = event_sender.send(event); }
                    command = command_receiver.recv() => match command {
                        Some(ClientCommand::Request(request)) => {
                            _ = response_sender.send(client.execute_request(request).await);
                        }
                        Some(ClientCommand::Reconfigure(config)) => client.set_config(config),
                        None => return,
                    },
                }
            }
        };
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve_commands()));
        Self {
            commands,
            responses,
            events,
        }
    }

    pub fn set_address(&self, address: impl Display) {
        let command = ClientCommand::Reconfigure(build_store_config(address));
        self.commands.send(command).unwrap();
    }
}

impl TestClient for RealClient {
    fn execute(&mut self, request: StoreRequest) -> StoreResponse {
        self.commands.send(ClientCommand::Request(request)).unwrap();
        self.responses.recv().unwrap()
    }

    fn poll_event(&mut self) -> Option<StoreEvent> {
        self.events.try_recv().ok()
    }
}

pub fn build_store_config(address: impl Display) -> StoreConfig {
    let mut settings = RawSettings {
        zookeeper_root: "/snowflake".into(),
        auth_scheme: "digest".into(),
        layout: "default".into(),
        datacenter_id: "0".into(),
        session_timeout: DurationMs::from_millis(SESSION_TIMEOUT_MS as i64),
        ..RawSettings::default()
    };
    match address.to_string() {
        address if harness::is_postgres_address(&address) => settings.postgres = address,
        address => settings.zookeeper = address,
    }
    let config = Config::from_settings(&settings).unwrap();
    config.get_store().unwrap().clone()
}

pub const fn build_slot(datacenter_id: u32, worker_id: u32) -> WorkerSlot {
    WorkerSlot {
        datacenter_id,
        worker_id,
    }
}

pub fn create_node(name: NodeName, data: &str) -> NodeChange {
    NodeChange::Create {
        name,
        data: data.into(),
    }
}

/// Expects the version that `snapshot` has.
pub fn update_node(snapshot: &Snapshot, name: NodeName, data: &str) -> NodeChange {
    NodeChange::Update {
        name,
        data: data.into(),
        expected_version: snapshot.nodes[&name].version,
    }
}

pub fn get_node_text(snapshot: &Snapshot, name: NodeName) -> String {
    String::from_utf8(snapshot.nodes[&name].data.clone()).unwrap()
}

pub fn list_node_names(snapshot: &Snapshot) -> Vec<String> {
    snapshot.nodes.keys().map(NodeName::to_string).collect()
}
