//! The environment variables that select how a run of the tests configures its servers.

use crate::StoreKind;

/// The store of the tests that run against either: `postgres` (the default) or `zookeeper`.
pub fn get_store_kind() -> StoreKind {
    match std::env::var("SNOWFLAKE_TEST_STORE").as_deref() {
        Ok("zookeeper") => StoreKind::ZooKeeper,
        Ok("postgres") | Err(_) => StoreKind::Postgres,
        Ok(value) => panic!("SNOWFLAKE_TEST_STORE is {value:?}; use zookeeper or postgres"),
    }
}

/// Whether a server has the extension in `shared_preload_libraries`, unless its test decides that.
pub fn is_preloading_default() -> bool {
    match std::env::var("SNOWFLAKE_TEST_PRELOAD").as_deref() {
        Ok("on") => true,
        Ok("off") | Err(_) => false,
        Ok(value) => panic!("SNOWFLAKE_TEST_PRELOAD is {value:?}; use on or off"),
    }
}
