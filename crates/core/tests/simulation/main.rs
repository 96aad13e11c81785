//! Runs the production lease state machine and generator against models of the store, disks and
//! clocks.

mod accuracy;
mod backend;
mod disk;
mod faults;
mod host;
mod legacy;
mod random;
mod scenarios;
mod simulator;
mod store;
mod store_faults;
mod uniqueness;

use snowflake_core::time::DurationMs;

const MILLISECOND: DurationMs = DurationMs::MILLISECOND;
const SECOND: DurationMs = DurationMs::from_secs(1);
const MINUTE: DurationMs = DurationMs::from_mins(1);
const HOUR: DurationMs = DurationMs::from_hours(1);
