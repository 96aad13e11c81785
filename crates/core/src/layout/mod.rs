//! The division of an ID's bits into time, datacenter id, worker id and sequence.

mod code;
mod definition;
mod epoch;
mod fields;
mod parse;

pub use fields::{Id, IdFields, Layout, UncheckedFields, WorkerSlot};
