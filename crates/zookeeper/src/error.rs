//! Translates the errors of the client library.

use snowflake_core::error::{Error, ErrorKind};
use snowflake_core::store::store_unreachable_error;
pub use zookeeper_client::Error as ClientError;

pub type ClientResult<T> = Result<T, ClientError>;

pub fn map_client_error(error: &ClientError) -> Error {
    let hint = match error {
        ClientError::NoAuth | ClientError::AuthFailed | ClientError::InvalidAcl => {
            "Put the user:password that the other servers have in snowflake.zookeeper_auth_file, \
             check snowflake.zookeeper_auth_scheme, and reload. Or grant this user access to \
             snowflake.zookeeper_root."
        }
        ClientError::Unimplemented => "Use ZooKeeper 3.5 or later.",
        ClientError::QuotaExceeded
        | ClientError::NoChildrenForEphemerals
        | ClientError::BadArguments(_)
        | ClientError::UnexpectedErrorCode(_) => {
            "Check snowflake.zookeeper_root, its quota, and the log of ZooKeeper."
        }
        _ => return store_unreachable_error(format!("A request failed: {error}.")),
    };
    Error::new(
        ErrorKind::StoreRejected,
        format!("ZooKeeper responded: {error}."),
        hint,
    )
}

/// A node can be deleted between two requests.
pub fn ignore_missing_node<T>(result: ClientResult<T>) -> ClientResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(ClientError::NoNode) => Ok(None),
        Err(error) => Err(error),
    }
}
