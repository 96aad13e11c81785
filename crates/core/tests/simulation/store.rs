//! A model of the store, and of one server's connection to it. `tests/stores/conformance.rs` compares
//! it with the real stores.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use snowflake_core::live_slots::LiveSlots;
use snowflake_core::record::NodeName;
use snowflake_core::store::{
    NodeChange, NodeVersion, ReadScope, Snapshot, StoreEvent, StoreNode, StoreRequest,
    StoreResponse, store_unreachable_error,
};
use snowflake_core::time::UnixMs;

pub type SessionId = u64;

#[derive(Clone)]
pub struct SimulatedNode {
    pub data: String,
    version: NodeVersion,
    created_at: UnixMs,
    modified_at: UnixMs,
    /// `None` for a persistent node.
    owner: Option<SessionId>,
}

#[derive(Clone, Default)]
pub struct SimulatedStore {
    pub nodes: BTreeMap<NodeName, SimulatedNode>,
    pub sessions: BTreeSet<SessionId>,
    /// Writes whose connection failed. Each can still arrive while its session lasts.
    pub delayed_writes: Vec<(SessionId, Vec<NodeChange>)>,
    last_session_id: SessionId,
    restart_count: u64,
}

impl SimulatedStore {
    pub fn expire_session(&mut self, session: SessionId) {
        self.sessions.remove(&session);
        self.nodes.retain(|_, node| node.owner != Some(session));
    }

    /// Applies all changes or none, and returns whether it applied them.
    pub fn apply_changes(
        &mut self,
        session: SessionId,
        changes: &[NodeChange],
        clock: UnixMs,
    ) -> bool {
        let mut nodes = self.nodes.clone();
        let is_applied = self.sessions.contains(&session)
            && changes
                .iter()
                .all(|change| apply_change(&mut nodes, session, change, clock));
        if is_applied {
            self.nodes = nodes;
        }
        is_applied
    }

    pub fn list_nodes(&self) -> Vec<NodeName> {
        self.nodes.keys().copied().collect()
    }

    /// Restarts from `backup`. Its sessions exist until they expire, and all others are gone.
    pub fn restore_backup(&mut self, backup: &Self) {
        *self = Self {
            delayed_writes: Vec::new(),
            last_session_id: self.last_session_id,
            restart_count: self.restart_count + 1,
            ..backup.clone()
        };
    }

    pub fn open_session(&mut self) -> SessionId {
        self.last_session_id += 1;
        self.sessions.insert(self.last_session_id);
        self.last_session_id
    }

    pub fn fetch_nodes(&self, names: &[NodeName], session: Option<SessionId>) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for (name, node) in self.nodes.iter().filter(|(name, _)| names.contains(name)) {
            let node = StoreNode {
                data: node.data.clone().into(),
                version: node.version,
                created_at: node.created_at,
                modified_at: node.modified_at,
                is_owned_by_session: node.owner == session,
            };
            snapshot.nodes.insert(*name, node);
        }
        snapshot
    }
}

fn apply_change(
    nodes: &mut BTreeMap<NodeName, SimulatedNode>,
    session: SessionId,
    change: &NodeChange,
    clock: UnixMs,
) -> bool {
    let create_node = |data: &str, owner| SimulatedNode {
        data: data.into(),
        version: NodeVersion(0),
        created_at: clock,
        modified_at: clock,
        owner,
    };
    match change {
        NodeChange::Create { name, data } => nodes.insert(*name, create_node(data, None)).is_none(),
        NodeChange::CreateEphemeral(slot) => nodes
            .insert(NodeName::Live(*slot), create_node("", Some(session)))
            .is_none(),
        NodeChange::Update {
            name,
            data,
            expected_version,
        } => match nodes.get_mut(name) {
            Some(node) if node.version == *expected_version => {
                node.data.clone_from(data);
                node.version.0 += 1;
                node.modified_at = clock;
                true
            }
            _ => false,
        },
        NodeChange::Delete(name) => nodes.remove(name).is_some(),
    }
}

/// Does the work of the store thread, one step at a time.
#[derive(Default)]
pub struct SimulatedConnection {
    pub session: Option<SessionId>,
    pub events: VecDeque<StoreEvent>,
    request: Option<RequestProgress>,
    live_slots: LiveSlots,
    watched_nodes: Vec<NodeName>,
    /// The store's `restart_count` at the last read. A session that survives a restart reconnects.
    restart_count: u64,
}

enum RequestProgress {
    Sent(StoreRequest),
    /// A read is not atomic: the nodes are fetched after they are listed.
    Listed(ReadScope, Vec<NodeName>),
    Completed(StoreResponse),
}

impl SimulatedConnection {
    pub fn send_request(&mut self, request: StoreRequest) {
        assert!(self.request.is_none(), "two requests are outstanding");
        self.request = Some(RequestProgress::Sent(request));
    }

    /// Returns whether there was any work.
    pub fn run_step(&mut self, store: &mut SimulatedStore, store_clock: UnixMs) -> bool {
        if self
            .session
            .is_some_and(|session| !store.sessions.contains(&session))
        {
            return self.disconnect(store);
        }
        self.request = match self.request.take() {
            Some(RequestProgress::Sent(StoreRequest::Read(scope))) => {
                self.session.get_or_insert_with(|| store.open_session());
                self.restart_count = store.restart_count;
                let mut names = store.list_nodes();
                names.retain(|name| scope.contains(*name));
                Some(RequestProgress::Listed(scope, names))
            }
            Some(RequestProgress::Listed(scope, names)) => {
                let snapshot = store.fetch_nodes(&names, self.session);
                if scope != ReadScope::Pool {
                    self.live_slots.handle_read(scope, &snapshot);
                    self.watched_nodes = self.live_slots.list_nodes();
                    self.watched_nodes.retain(|name| {
                        !scope.contains(*name) || snapshot.get_node(*name).is_some()
                    });
                }
                Some(RequestProgress::Completed(StoreResponse::Read(snapshot)))
            }
            Some(RequestProgress::Sent(StoreRequest::Write(changes))) => {
                let is_applied = self
                    .session
                    .is_some_and(|session| store.apply_changes(session, &changes, store_clock));
                let response = if is_applied {
                    self.live_slots.handle_write(&changes);
                    self.watched_nodes = self.live_slots.list_nodes();
                    StoreResponse::Written {
                        store_clock: Some(store_clock),
                    }
                } else {
                    StoreResponse::Conflict
                };
                Some(RequestProgress::Completed(response))
            }
            Some(RequestProgress::Completed(response)) => {
                self.events.push_back(StoreEvent::Response(response));
                None
            }
            None => return self.trigger_watch(store),
        };
        true
    }

    fn trigger_watch(&mut self, store: &SimulatedStore) -> bool {
        // A live node of another session has replaced a deleted one.
        let exists = |name: &NodeName| {
            let node = store.nodes.get(name);
            node.is_some_and(|node| node.owner.is_none() || node.owner == self.session)
        };
        let has_reconnected = self.session.is_some() && self.restart_count != store.restart_count;
        let is_triggered = has_reconnected || !self.watched_nodes.iter().all(exists);
        if is_triggered {
            self.restart_count = store.restart_count;
            self.watched_nodes.clear();
            self.events.push_back(StoreEvent::WatchTriggered);
        }
        is_triggered
    }

    /// Loses the connection, and with it the request or its response. Returns whether there was one.
    pub fn disconnect(&mut self, store: &mut SimulatedStore) -> bool {
        self.live_slots = LiveSlots::default();
        self.watched_nodes.clear();
        let event = match (self.request.take(), self.session.take()) {
            (None, None) => return false,
            (None, Some(_)) => StoreEvent::Disconnected,
            (Some(progress), session) => {
                if let RequestProgress::Sent(StoreRequest::Write(changes)) = progress
                    && let Some(session) = session
                {
                    store.delayed_writes.push((session, changes));
                }
                StoreEvent::Response(StoreResponse::Failed(store_unreachable_error("simulated")))
            }
        };
        self.events.push_back(event);
        true
    }
}
