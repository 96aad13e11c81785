//! The lease protocol, which decides which worker slot a server uses and up to what time. It
//! maintains this invariant at every instant:
//!
//! ```text
//! time of every ID  <  high-water mark (durable)  <=  reserved_until (acknowledged by the store)
//! ```
//!
//! "Lease states" in `docs/architecture.md` describes the states and has the diagram.

mod allocator;
mod borrower;
mod client;
mod fixed;
mod high_water_mark;
mod ownership;
mod planner;
mod pool;
mod shutdown;
mod state_machine;
mod store_clock;
mod types;

pub use fixed::needs_data_scan;
pub use state_machine::LeaseStateMachine;
pub use types::{
    LeaseAction, LeaseCounters, LeaseStatus, LogEvent, ServerRole, StartupInput, StoredState,
};
