//! `snowflake_check_conversion`, `snowflake_convert_database`, `snowflake_convert` and
//! `snowflake_backfill`. Each test runs several cases on one server.

mod backfill;
mod dependents;
mod findings;
mod keys;
mod locking;
mod new_tables;
mod privileges;
mod random_schemas;
mod references;
mod routines;
mod support;
