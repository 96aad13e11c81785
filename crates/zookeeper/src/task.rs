//! Manages the session: opens it on demand, limits the time of each request, and drops it after a
//! failure.

use snowflake_core::config::{Credential, ZooKeeperConfig};
use snowflake_core::error::Result;
use snowflake_core::store::{ReadScope, Snapshot, StoreEvent, StoreRequest, StoreResponse};
use zookeeper_client::Acl;

use crate::connect::{MIN_NETWORK_TIMEOUT, connect_client};
use crate::error::{ClientError, ClientResult, map_client_error};
use crate::session::ZooKeeperSession;

pub struct ZooKeeperTask {
    config: ZooKeeperConfig,
    holder: String,
    /// Dropped at any failure, so that a late response is never taken for that of a later request.
    session: Option<ZooKeeperSession>,
    /// The credentials that this task last wrote to the ACLs.
    granted_credentials: Vec<Credential>,
}

impl ZooKeeperTask {
    /// `holder` identifies this server to an operator, in its live node.
    pub fn new(config: ZooKeeperConfig, holder: String) -> Self {
        Self {
            config,
            holder,
            session: None,
            granted_credentials: Vec::new(),
        }
    }

    pub fn set_config(&mut self, config: ZooKeeperConfig) {
        if config != self.config {
            self.session = None;
            self.config = config;
        }
    }

    /// Waits for a watch or a change of the session's state. The future can be cancelled safely.
    pub async fn wait_for_event(&mut self) -> StoreEvent {
        let Some(session) = &mut self.session else {
            return std::future::pending().await;
        };
        let event = session.wait_for_event().await;
        if matches!(event, StoreEvent::Disconnected) && session.is_terminated() {
            self.session = None;
        }
        event
    }

    pub async fn execute_request(&mut self, request: StoreRequest) -> StoreResponse {
        let result = match request {
            StoreRequest::Read(scope) => self.read_nodes(scope).await.map(StoreResponse::Read),
            // The session of the last read has ended, so the read must be repeated.
            StoreRequest::Write(_) if self.session.is_none() => Ok(StoreResponse::Conflict),
            StoreRequest::Write(changes) => {
                self.run_with_timeout(async |session| session.write_changes(&changes).await)
                    .await
            }
        };
        result.unwrap_or_else(StoreResponse::Failed)
    }

    /// Fails if there is no session.
    pub async fn read_pool(&mut self) -> Result<Snapshot> {
        self.run_with_timeout(async |session| session.read_nodes(ReadScope::Pool).await)
            .await
    }

    async fn read_nodes(&mut self, scope: ReadScope) -> Result<Snapshot> {
        if self.session.is_none() {
            self.open_session(scope).await?;
        }
        self.run_with_timeout(async |session| session.read_nodes(scope).await)
            .await
    }

    async fn open_session(&mut self, scope: ReadScope) -> Result<()> {
        let credentials = self.config.credentials.clone();
        let mut retired = Vec::new();
        let is_removed = |credential| !credentials.contains(credential);
        if !credentials.is_empty() && self.granted_credentials.iter().any(is_removed) {
            // Only the previous credentials may be able to grant access to the new ones. They can
            // also be invalid by now, so only the next session decides whether there is an error.
            let all_credentials = [credentials.as_slice(), &self.granted_credentials].concat();
            retired = match self.authenticate(&all_credentials, &[], scope).await {
                Err(error) if error.kind.is_transient() => return Err(error),
                result => result.unwrap_or_default(),
            };
        }
        self.authenticate(&credentials, &retired, scope).await?;
        if !credentials.is_empty() {
            self.granted_credentials = credentials;
        }
        Ok(())
    }

    /// Replaces the session, and returns the ACL entries of `credentials`.
    async fn authenticate(
        &mut self,
        credentials: &[Credential],
        retired: &[Acl],
        scope: ReadScope,
    ) -> Result<Vec<Acl>> {
        self.session = None;
        let client = connect_client(&self.config, credentials).await?;
        self.session = Some(ZooKeeperSession::new(
            client,
            &self.config.root,
            &self.holder,
        ));
        if credentials.is_empty() {
            return Ok(Vec::new());
        }
        self.run_with_timeout(async |session| session.restrict_access(retired, scope).await)
            .await
    }

    /// The client library has no timeout for a request.
    async fn run_with_timeout<T>(
        &mut self,
        operation: impl AsyncFnOnce(&mut ZooKeeperSession) -> ClientResult<T>,
    ) -> Result<T> {
        let Some(mut session) = self.session.take() else {
            return Err(map_client_error(&ClientError::ClientClosed));
        };
        // An operation takes several round trips, which can exceed a short session timeout.
        let timeout = session.get_timeout().max(MIN_NETWORK_TIMEOUT);
        let result = tokio::time::timeout(timeout, operation(&mut session)).await;
        let value = result
            .unwrap_or(Err(ClientError::Timeout))
            .map_err(|error| map_client_error(&error))?;
        self.session = Some(session);
        Ok(value)
    }
}
