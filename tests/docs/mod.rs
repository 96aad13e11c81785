//! The manual's examples run and print the documented output, and its tables match the code.

mod clients;
mod examples;
mod monitoring;
mod tables;
mod takeover;
