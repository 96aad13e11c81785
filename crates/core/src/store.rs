//! The interface to the store, which holds the reservations: requests go in and events come out.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, ErrorKind};
use crate::layout::WorkerSlot;
use crate::record::NodeName;
use crate::time::UnixMs;

/// At most one request is outstanding, and each gets exactly one [`StoreResponse`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreRequest {
    /// Connects if necessary, and reads the nodes in the scope.
    Read(ReadScope),
    /// Applies all changes or none, in the session of the last read.
    Write(Vec<NodeChange>),
}

/// Every scope includes the layout node and the pool node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadScope {
    Slot(WorkerSlot),
    /// A store may report another session's live node without its data and times.
    Datacenter(u32),
    Pool,
}

impl ReadScope {
    pub fn contains(self, name: NodeName) -> bool {
        name.get_slot().is_none_or(|slot| match self {
            Self::Slot(requested) => slot == requested,
            Self::Datacenter(datacenter_id) => slot.datacenter_id == datacenter_id,
            Self::Pool => true,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeChange {
    /// Fails if the node exists.
    Create { name: NodeName, data: String },
    /// Creates the slot's live node, which names this server and lasts as long as the session.
    /// Fails if the node exists.
    CreateEphemeral(WorkerSlot),
    /// Fails unless the node has `expected_version`.
    Update {
        name: NodeName,
        data: String,
        expected_version: NodeVersion,
    },
    /// Fails unless the node exists.
    Delete(NodeName),
}

#[derive(Clone, Debug)]
pub enum StoreResponse {
    Read(Snapshot),
    /// `store_clock` is the store's clock at the write, if the store reports it.
    Written {
        store_clock: Option<UnixMs>,
    },
    /// A node has changed since the read, and nothing was written.
    Conflict,
    /// After a write, the outcome is unknown: the store may have applied it, or may apply it later.
    Failed(Error),
}

#[derive(Clone, Debug)]
pub enum StoreEvent {
    Response(StoreResponse),
    /// A node of this session's slot was deleted, or the session has reconnected.
    WatchTriggered,
    Disconnected,
}

/// Changes at each update of a node. Only the store interprets the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeVersion(pub i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreNode {
    pub data: Vec<u8>,
    pub version: NodeVersion,
    /// By the store's clock.
    pub created_at: UnixMs,
    /// By the store's clock.
    pub modified_at: UnixMs,
    /// Whether the node is an ephemeral node of the session that read it.
    pub is_owned_by_session: bool,
}

/// The result of one read. The nodes can be of different instants, because writes check versions.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub nodes: BTreeMap<NodeName, StoreNode>,
    /// Whether the store is a database of the server that reads it.
    pub is_own_store: bool,
}

impl Snapshot {
    pub fn get_node(&self, name: NodeName) -> Option<&StoreNode> {
        self.nodes.get(&name)
    }

    /// Every slot that has a node.
    pub fn list_slots(&self) -> BTreeSet<WorkerSlot> {
        self.nodes
            .keys()
            .filter_map(|name| name.get_slot())
            .collect()
    }
}

pub fn store_unreachable_error(detail: impl Into<String>) -> Error {
    Error::new(
        ErrorKind::StoreUnreachable,
        detail,
        "Check snowflake.zookeeper or snowflake.postgres, the network and the store. The server \
         retries, and needs no restart.",
    )
}
