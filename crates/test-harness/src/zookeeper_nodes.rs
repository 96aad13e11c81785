//! Reads and modifies ZooKeeper nodes, as an operator does with `zkCli`.

use std::fmt;
use std::time::Duration;

use tokio::runtime::Runtime;
pub use zookeeper_client::Error as NodeError;
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Permission};

/// A loopback port and a chroot. Displays as a connect string.
#[derive(Clone)]
pub struct ZooKeeperAddress {
    pub port: u16,
    /// Empty, or a path that starts with `/`.
    pub(crate) chroot: String,
}

impl ZooKeeperAddress {
    pub fn connect(&self) -> NodeClient {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let connector = Client::connector().with_session_timeout(Duration::from_secs(600));
        let client = runtime
            .block_on(connector.connect(&self.to_string()))
            .unwrap();
        NodeClient { client, runtime }
    }
}

impl fmt::Display for ZooKeeperAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "127.0.0.1:{}{}", self.port, self.chroot)
    }
}

/// A blocking client that starts with no credentials. Paths are relative to the chroot.
pub struct NodeClient {
    client: Client,
    runtime: Runtime,
}

impl NodeClient {
    /// `credential` is `user:password`.
    pub fn with_digest(self, credential: &str) -> Self {
        self.runtime
            .block_on(self.client.auth("digest", credential.as_bytes()))
            .unwrap();
        self
    }

    /// Returns the sorted `scheme:user` of each entry of the node's ACL.
    pub fn list_acl_users(&self, path: &str) -> Result<Vec<String>, NodeError> {
        let (acls, _) = self.runtime.block_on(self.client.get_acl(path))?;
        let format_user =
            |acl: &Acl| format!("{}:{}", acl.scheme(), acl.id().split(':').next().unwrap());
        let mut users: Vec<String> = acls.iter().map(format_user).collect();
        users.sort();
        Ok(users)
    }

    /// Gives all permissions to each `(scheme, id)`, and none to others. `("auth", "")` stands for
    /// the credentials of this client.
    pub fn set_acl(&self, path: &str, identities: &[(&str, &str)]) {
        let acls: Vec<Acl> = identities
            .iter()
            .map(|(scheme, id)| Acl::new(Permission::ALL, AuthId::new(scheme, id)))
            .collect();
        self.runtime
            .block_on(self.client.set_acl(path, &acls, None))
            .unwrap();
    }

    pub fn list_children(&self, path: &str) -> Result<Vec<String>, NodeError> {
        let mut names = self.runtime.block_on(self.client.list_children(path))?;
        names.sort();
        Ok(names)
    }

    pub fn get_data(&self, path: &str) -> Result<String, NodeError> {
        let (data, _) = self.runtime.block_on(self.client.get_data(path))?;
        Ok(String::from_utf8(data).unwrap())
    }

    /// Creates the node and its ancestors if they do not exist.
    pub fn set_data(&self, path: &str, data: impl AsRef<[u8]>) -> Result<(), NodeError> {
        let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
        self.runtime.block_on(async {
            self.client.mkdir(path, &options).await?;
            self.client.set_data(path, data.as_ref(), None).await?;
            Ok(())
        })
    }

    pub fn delete_node(&self, path: &str) -> Result<(), NodeError> {
        self.runtime.block_on(self.client.delete(path, None))
    }

    /// Deletes a node and its children atomically.
    pub fn delete_with_children(&self, path: &str) -> Result<(), NodeError> {
        let mut transaction = self.client.new_multi_writer();
        for child in self.list_children(path)? {
            transaction.add_delete(&format!("{path}/{child}"), None)?;
        }
        transaction.add_delete(path, None)?;
        self.runtime.block_on(transaction.commit())?;
        Ok(())
    }
}
