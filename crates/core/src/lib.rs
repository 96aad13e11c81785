//! The parts of the snowflake extension that decide which IDs exist. This crate reads no clock and
//! does no I/O, so the simulation runs the same code as a server.

#![forbid(unsafe_code)]

pub mod base62;
pub mod config;
pub mod error;
pub mod generator;
pub mod layout;
pub mod lease;
pub mod live_slots;
pub mod record;
pub mod store;
pub mod time;
pub mod worker_list;
