//! The stored formats: the nodes in the store, the state file, and the mark in the data.

mod data_mark;
mod file_identity;
mod key_value;
mod random_id;
mod state_file;
mod store_node;

pub use data_mark::DataMark;
pub use file_identity::{FileIdentity, FileOrigin};
pub use key_value::DecodeError;
pub use random_id::{Nonce, PoolId, RecoveryId, Token};
pub use state_file::{Lease, LeaseScope, STATE_FILE, StateFileRecord, corrupt_state_file_error};
pub use store_node::{
    NodeName, PoolRecord, Reservation, SlotRecord, decode_holder, decode_layout, encode_holder,
    encode_layout,
};
