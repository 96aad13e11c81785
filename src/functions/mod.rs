//! The C functions that `sql/src` declares, in files of the same names.

mod backfill;
mod convert;
mod decode;
mod generate;
mod identity;
mod layout;
mod monitor;
mod planner_support;
