//! Tests of every parser: no input causes a panic, and what is encoded decodes to the same value.

mod auth_file;
mod base62;
mod config_entries;
mod layout;
mod records;
mod strategies;
mod zookeeper_config;
