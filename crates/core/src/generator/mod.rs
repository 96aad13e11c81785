//! The counter that all backends of a server share. It contains only atomics, so it can be in shared
//! memory, and a process can stop at any instruction without blocking others.
//!
//! The lease state machine opens the generator on a worker slot, raises its ceiling and adds
//! borrowed slots. Each backend generates IDs from it through a [`Cursor`].
//!
//! The counter is the last ID that a backend has reserved. A **block** is the IDs of one slot in one
//! millisecond. The counter moves only to a higher block, and only to one that the server may use.
//!
//! # Memory ordering
//!
//! A backend loads `generation`, `last_id`, the slots and the limits (Acquire), exchanges `last_id`
//! (AcqRel), and loads `generation` again. `close` sets a bit in `last_id`, which fails every
//! exchange, and then increments `generation`. An exchange can succeed again after `open`, whose
//! store it then acquires, so the backend sees the new generation and discards its IDs. Relaxed
//! accesses are hints that a later check confirms, or affect only speed.

mod borrowed_slots;
mod counter;
mod cursor;
mod id_format;
mod pacing;
mod types;

#[cfg(not(feature = "loom"))]
use std::sync::atomic;

#[cfg(feature = "loom")]
use loom::sync::atomic;

pub use self::borrowed_slots::MAX_BORROWED_SLOTS;
pub use self::counter::Generator;
pub use self::cursor::{Cursor, StatementStart};
pub use self::types::{BorrowedRange, GenerateError, GeneratorLimits, IdRange};
