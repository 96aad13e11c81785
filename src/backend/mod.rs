//! Code that runs in backends, on behalf of the SQL functions.

pub mod confirmation;
pub mod generate;
pub mod last_id;
pub mod layout_cache;
pub mod layout_record;
pub mod status;
pub mod wait;
pub mod worker_list;

use crate::pg::hooks;

pub fn register_callbacks() {
    hooks::register_discard_callback(last_id::discard_last_id);
    hooks::register_transaction_end_callback(|| {
        last_id::synchronize_parallel_group();
        // A restore changes the record with `setval()`, which does not notify other sessions.
        expire_layout_check();
    });
}

/// Makes the next call that uses the server's layout compare it with the database's record.
pub fn expire_layout_check() {
    generate::release_generator();
    layout_cache::clear_server_layout_cache();
}
