//! Keeps the ACLs of the root and its nodes in step with the credentials.

use futures_util::future::join_all;
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Permission};

use crate::error::{ClientError, ClientResult, ignore_missing_node};

/// The prefix of a node that exists only while a session reads its own identities.
const PROBE_NODE_PREFIX: &str = "auth-";

/// The identities of a session, as ZooKeeper writes them in ACLs.
#[derive(Default)]
pub struct SessionIdentities {
    /// Those of the credentials, each with all permissions. This is the ACL of a new node.
    pub granted: Vec<Acl>,
    /// That of the client certificate.
    other: Vec<Acl>,
}

impl SessionIdentities {
    /// Asks ZooKeeper, because the hash function of the digest scheme is a setting of the ensemble.
    pub async fn fetch(client: &Client, root: &str) -> ClientResult<Self> {
        let prefix = format!("{root}/{PROBE_NODE_PREFIX}");
        let options = CreateMode::EphemeralSequential.with_acls(Acls::creator_all());
        let (_, sequence) = client.create(&prefix, &[], &options).await?;
        let path = format!("{prefix}{sequence}");
        let (acls, _) = client.get_acl(&path).await?;
        client.delete(&path, None).await?;
        let (granted, other): (Vec<Acl>, _) = acls
            .into_iter()
            .partition(|acl| matches!(acl.scheme(), "digest" | "sasl"));
        if granted.is_empty() {
            return Err(ClientError::InvalidAcl);
        }
        Ok(Self { granted, other })
    }

    /// Whether a password is being rotated, or `root_acl` does not have the current credentials.
    pub fn is_changing(&self, root_acl: &[Acl], retired: &[Acl]) -> bool {
        self.granted.len() > 1
            || !retired.is_empty()
            || self.compute_acl(root_acl, retired) != root_acl
    }

    /// `retired` are the identities of credentials that have been removed from the file.
    pub async fn update_acls(
        &self,
        client: &Client,
        paths: impl Iterator<Item = String>,
        retired: &[Acl],
    ) -> ClientResult<()> {
        let update_acl = async |path: String| loop {
            let (current, stat) = client.get_acl(&path).await?;
            let updated = self.compute_acl(&current, retired);
            if updated == current {
                return Ok(());
            }
            match client.set_acl(&path, &updated, Some(stat.aversion)).await {
                // Another server has changed the ACL since the read.
                Err(ClientError::BadVersion) => {}
                result => return result.map(drop),
            }
        };
        for result in join_all(paths.map(update_acl)).await {
            ignore_missing_node(result)?;
        }
        Ok(())
    }

    /// The entries that an operator has added for other users are kept.
    fn compute_acl(&self, current: &[Acl], retired: &[Acl]) -> Vec<Acl> {
        if *current == *Acls::anyone_all() {
            return self.granted.clone();
        }
        let is_granted = |acl: &Acl| {
            self.granted
                .iter()
                .any(|granted| granted.auth_id() == acl.auth_id())
        };
        let Some(own_entry) = current
            .iter()
            .find(|acl| is_granted(acl) && acl.permission().has(Permission::ADMIN))
        else {
            return current.to_vec();
        };
        // A restart forgets `retired`, so another password of the same user is obsolete too.
        let is_obsolete = |acl: &Acl| {
            self.other.contains(acl)
                || retired.iter().any(|other| other.auth_id() == acl.auth_id())
                || self
                    .granted
                    .iter()
                    .any(|other| get_user(other.auth_id()) == get_user(acl.auth_id()))
        };
        let mut updated = current.to_vec();
        updated.retain(|acl| is_granted(acl) || !is_obsolete(acl));
        for granted in &self.granted {
            if !current.iter().any(|acl| acl.auth_id() == granted.auth_id()) {
                updated.push(Acl::new(own_entry.permission(), granted.auth_id().clone()));
            }
        }
        updated
    }
}

/// Returns the scheme and the user. The id of the digest scheme is `user:hash`.
fn get_user(identity: &AuthId) -> (&str, Option<&str>) {
    (identity.scheme(), identity.id().split(':').next())
}
