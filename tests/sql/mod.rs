//! The SQL functions on one server with no faults. CI runs these on every PostgreSQL version.

mod catalog;
mod convert;
mod copy;
mod decode;
mod generate;
mod last_id;
mod layout_record;
mod long_arguments;
mod name_resolution;
mod planner;
mod privileges;
mod time;
