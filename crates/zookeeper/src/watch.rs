//! Watches nodes for their deletion.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use futures_util::future::{BoxFuture, FutureExt, pending, ready, select_all};
use snowflake_core::record::NodeName;
use zookeeper_client::Client;

use crate::error::{ClientResult, ignore_missing_node};

#[derive(Default)]
pub struct DeletionWatches(BTreeMap<NodeName, BoxFuture<'static, ()>>);

impl DeletionWatches {
    /// Sends no request if the node has a watch.
    pub async fn watch_node(
        &mut self,
        client: &Client,
        name: NodeName,
        path: &str,
    ) -> ClientResult<()> {
        if let Entry::Vacant(entry) = self.0.entry(name) {
            // The node has no children, so this watch triggers only at its deletion. A watch of its
            // data would also trigger at each renewal.
            let watch = match ignore_missing_node(client.list_and_watch_children(path).await)? {
                Some((_, watcher)) => watcher.changed().map(drop).boxed(),
                None => ready(()).boxed(),
            };
            entry.insert(watch);
        }
        Ok(())
    }

    pub fn retain_nodes(&mut self, names: &[NodeName]) {
        self.0.retain(|name, _| names.contains(name));
    }

    /// Removes the watch that triggers. The future can be cancelled safely.
    pub async fn wait_for_deletion(&mut self) {
        if self.0.is_empty() {
            return pending().await;
        }
        let watches = self.0.iter_mut();
        let (name, ..) = select_all(watches.map(|(name, watch)| watch.map(|()| *name))).await;
        self.0.remove(&name);
    }
}
