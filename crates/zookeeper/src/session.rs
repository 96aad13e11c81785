//! Reads and writes the nodes in one ZooKeeper session.

use std::time::Duration;

use futures_util::future::join_all;
use snowflake_core::live_slots::LiveSlots;
use snowflake_core::record::{NodeName, encode_holder};
use snowflake_core::store::{
    NodeChange, NodeVersion, ReadScope, Snapshot, StoreEvent, StoreNode, StoreResponse,
};
use snowflake_core::time::UnixMs;
use zookeeper_client::{
    Acl, Acls, Client, CreateMode, MultiWriteResult, MultiWriter, SessionState, StateWatcher,
};

use crate::acl::SessionIdentities;
use crate::error::{ClientError, ClientResult, ignore_missing_node};
use crate::watch::DeletionWatches;

pub struct ZooKeeperSession {
    client: Client,
    root: String,
    live_node_data: String,
    /// The ACL of a new node.
    node_acl: Vec<Acl>,
    state_watcher: StateWatcher,
    live_slots: LiveSlots,
    watches: DeletionWatches,
}

impl ZooKeeperSession {
    pub fn new(client: Client, root: &str, holder: &str) -> Self {
        Self {
            state_watcher: client.state_watcher(),
            client,
            root: root.into(),
            live_node_data: encode_holder(holder),
            node_acl: Acls::anyone_all().to_vec(),
            live_slots: LiveSlots::default(),
            watches: DeletionWatches::default(),
        }
    }

    pub async fn wait_for_event(&mut self) -> StoreEvent {
        tokio::select! {
            biased;
            state = self.state_watcher.changed() => match state {
                SessionState::SyncConnected => StoreEvent::WatchTriggered,
                _ => StoreEvent::Disconnected,
            },
            () = self.watches.wait_for_deletion() => StoreEvent::WatchTriggered,
        }
    }

    pub fn is_terminated(&self) -> bool {
        self.client.state().is_terminated()
    }

    /// The session timeout that ZooKeeper has granted.
    pub fn get_timeout(&self) -> Duration {
        self.client.session_timeout()
    }

    /// Restricts the root, its nodes and future nodes to the session's credentials, and revokes the
    /// access of `retired`. Returns the ACL of a new node. Unless the credentials are changing, the
    /// nodes outside `scope` are left to the servers of their datacenters.
    pub async fn restrict_access(
        &mut self,
        retired: &[Acl],
        scope: ReadScope,
    ) -> ClientResult<Vec<Acl>> {
        // This also grants the client certificate, until the update below.
        self.node_acl = Acls::creator_all().to_vec();
        self.client.sync(&self.root).await?;
        self.create_root().await?;
        let identities = SessionIdentities::fetch(&self.client, &self.root).await?;
        let (root_acl, _) = self.client.get_acl(&self.root).await?;
        let scope = match scope {
            _ if identities.is_changing(&root_acl, retired) => ReadScope::Pool,
            ReadScope::Slot(slot) => ReadScope::Datacenter(slot.datacenter_id),
            scope => scope,
        };
        let names = self.list_nodes(scope).await?;
        let child_paths = names.into_iter().map(|name| self.format_path(name));
        let paths = child_paths.chain([self.root.clone()]);
        identities.update_acls(&self.client, paths, retired).await?;
        self.node_acl = identities.granted;
        Ok(self.node_acl.clone())
    }

    pub async fn read_nodes(&mut self, scope: ReadScope) -> ClientResult<Snapshot> {
        // A follower can lag behind a write of another server or of an earlier session.
        self.client.sync(&self.root).await?;
        let snapshot = match scope {
            ReadScope::Slot(slot) => {
                let slot_names = [NodeName::Slot(slot), NodeName::Live(slot)];
                let names = [NodeName::Layout, NodeName::Pool].into_iter();
                self.fetch_nodes(names.chain(slot_names)).await?
            }
            ReadScope::Datacenter(_) => self.read_datacenter(scope).await?,
            ReadScope::Pool => self.fetch_nodes(self.list_nodes(scope).await?).await?,
        };
        if snapshot.nodes.is_empty() {
            self.create_root().await?;
        }
        // Only the worker list reads the pool, and it does not act on a missing node.
        if scope != ReadScope::Pool {
            self.live_slots.handle_read(scope, &snapshot);
            self.update_watches(|name| snapshot.get_node(name).is_some())
                .await?;
        }
        Ok(snapshot)
    }

    /// The listing shows all that a claim needs to know about another session's live node.
    async fn read_datacenter(&self, scope: ReadScope) -> ClientResult<Snapshot> {
        let is_foreign = |name: &NodeName| matches!(name, NodeName::Live(slot) if !self.live_slots.contains(*slot));
        let names = self.list_nodes(scope).await?;
        let (foreign_names, names): (Vec<_>, Vec<_>) = names.into_iter().partition(is_foreign);
        let mut snapshot = self.fetch_nodes(names).await?;
        for name in foreign_names {
            let node = StoreNode {
                data: Vec::new(),
                version: NodeVersion(0),
                created_at: UnixMs(0),
                modified_at: UnixMs(0),
                is_owned_by_session: false,
            };
            snapshot.nodes.insert(name, node);
        }
        Ok(snapshot)
    }

    async fn list_nodes(&self, scope: ReadScope) -> ClientResult<Vec<NodeName>> {
        let children = ignore_missing_node(self.client.list_children(&self.root).await)?;
        let children = children.unwrap_or_default();
        let names = children.iter().filter_map(|child| NodeName::parse(child));
        Ok(names.filter(|name| scope.contains(*name)).collect())
    }

    /// Watches the nodes of the session's slots. A node that is known to be missing gets no watch,
    /// which would trigger at once.
    async fn update_watches(&mut self, exists: impl Fn(NodeName) -> bool) -> ClientResult<()> {
        let names = self.live_slots.list_nodes();
        self.watches.retain_nodes(&names);
        for name in names.into_iter().filter(|name| exists(*name)) {
            let path = self.format_path(name);
            self.watches.watch_node(&self.client, name, &path).await?;
        }
        Ok(())
    }

    pub async fn write_changes(&mut self, changes: &[NodeChange]) -> ClientResult<StoreResponse> {
        let response = self.commit_changes(changes).await?;
        if matches!(response, StoreResponse::Written { .. }) {
            self.live_slots.handle_write(changes);
            self.update_watches(|_| true).await?;
        }
        Ok(response)
    }

    async fn commit_changes(&self, changes: &[NodeChange]) -> ClientResult<StoreResponse> {
        let mut multi = self.client.new_multi_writer();
        for change in changes {
            self.add_change(&mut multi, change)?;
        }
        let get_store_clock = |result: &MultiWriteResult| match result {
            MultiWriteResult::SetData { stat } => Some(UnixMs(stat.mtime)),
            _ => None,
        };
        match multi.commit().await.map_err(ClientError::from) {
            Ok(results) => Ok(StoreResponse::Written {
                store_clock: results.iter().find_map(get_store_clock),
            }),
            Err(ClientError::BadVersion | ClientError::NodeExists | ClientError::NoNode) => {
                Ok(StoreResponse::Conflict)
            }
            Err(error) => Err(error),
        }
    }

    fn add_change(&self, multi: &mut MultiWriter<'_>, change: &NodeChange) -> ClientResult<()> {
        match change {
            NodeChange::Create { name, data } => {
                let path = self.format_path(*name);
                multi.add_create(
                    &path,
                    &[],
                    &CreateMode::Persistent.with_acls(self.get_acls()),
                )?;
                // Within a multi, only the result of an update contains ZooKeeper's clock.
                multi.add_set_data(&path, data.as_bytes(), None)
            }
            NodeChange::CreateEphemeral(slot) => multi.add_create(
                &self.format_path(NodeName::Live(*slot)),
                self.live_node_data.as_bytes(),
                &CreateMode::Ephemeral.with_acls(self.get_acls()),
            ),
            NodeChange::Update {
                name,
                data,
                expected_version,
            } => {
                let version = Some(expected_version.0 as i32);
                multi.add_set_data(&self.format_path(*name), data.as_bytes(), version)
            }
            NodeChange::Delete(name) => multi.add_delete(&self.format_path(*name), None),
        }
    }

    async fn fetch_nodes(
        &self,
        names: impl IntoIterator<Item = NodeName>,
    ) -> ClientResult<Snapshot> {
        let reads = names
            .into_iter()
            .map(async |name| (name, self.client.get_data(&self.format_path(name)).await));
        let mut snapshot = Snapshot::default();
        for (name, result) in join_all(reads).await {
            if let Some((data, stat)) = ignore_missing_node(result)? {
                let node = StoreNode {
                    data,
                    version: NodeVersion(stat.version.into()),
                    created_at: UnixMs(stat.ctime),
                    modified_at: UnixMs(stat.mtime),
                    is_owned_by_session: stat.ephemeral_owner == self.client.session_id().0,
                };
                snapshot.nodes.insert(name, node);
            }
        }
        Ok(snapshot)
    }

    /// The ancestors of the root get an open ACL, because other programs can share them.
    async fn create_root(&self) -> ClientResult<()> {
        let ancestors = self.root.match_indices('/').skip(1);
        let ancestors = ancestors.map(|(index, _)| (&self.root[..index], Acls::anyone_all()));
        for (path, acls) in ancestors.chain([(self.root.as_str(), self.get_acls())]) {
            // ZooKeeper checks the parent's ACL before it reports that a node exists.
            if !self.node_exists(path).await? {
                let options = CreateMode::Persistent.with_acls(acls);
                match self.client.create(path, &[], &options).await {
                    Ok(_) | Err(ClientError::NodeExists) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    async fn node_exists(&self, path: &str) -> ClientResult<bool> {
        match self.client.check_stat(path).await {
            // Newer ZooKeeper releases check the node's own ACL here.
            Err(ClientError::NoAuth) => Ok(true),
            result => Ok(result?.is_some()),
        }
    }

    fn get_acls(&self) -> Acls<'_> {
        Acls::new(&self.node_acl)
    }

    fn format_path(&self, name: NodeName) -> String {
        format!("{}/{name}", self.root)
    }
}
