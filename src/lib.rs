//! The PostgreSQL side of the snowflake extension. Imports point one way:
//!
//! ```text
//! functions -> backend -> shared <- worker
//!                         shared -> guc -> pg -> snowflake_core
//! ```

mod backend;
mod functions;
mod guc;
#[allow(unsafe_code, reason = "this module wraps every unsafe interface")]
mod pg;
mod shared;
#[cfg(any(test, feature = "pg_test"))]
mod tests;
mod worker;

use pgrx::prelude::*;

pgrx::pg_module_magic!(name, version);

// The SQL is written by hand. The install script consists of these files, in this order.
extension_sql_file!("../sql/src/layout.sql", name = "layout", bootstrap);
extension_sql_file!("../sql/src/generate.sql", name = "generate");
extension_sql_file!(
    "../sql/src/decode.sql",
    name = "decode",
    requires = ["generate"]
);
extension_sql_file!(
    "../sql/src/monitor.sql",
    name = "monitor",
    requires = ["decode"]
);
extension_sql_file!(
    "../sql/src/identity.sql",
    name = "identity",
    requires = ["monitor"]
);
extension_sql_file!(
    "../sql/src/convert.sql",
    name = "convert",
    requires = ["identity"]
);

#[pg_guard]
pub extern "C-unwind" fn _PG_init() {
    guc::define_settings();
    backend::register_callbacks();
    if pg::server::is_preloading() {
        pg::recovery::record_role_at_start();
        shared::launcher::register_worker();
    }
}

/// The configuration that `cargo pgrx test` requires.
#[cfg(test)]
pub mod pg_test {
    pub fn setup(_options: Vec<&str>) {}

    pub fn postgresql_conf_options() -> Vec<&'static str> {
        vec![
            "shared_preload_libraries = 'snowflake'",
            "snowflake.datacenter_id = 3",
            "snowflake.worker_id = 7",
        ]
    }
}
