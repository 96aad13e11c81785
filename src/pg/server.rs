//! Facts about the server, the process and the current role.

use std::ffi::CStr;

use pgrx::pg_sys;

pub fn is_preloading() -> bool {
    // SAFETY: only this thread writes the flag.
    unsafe { pg_sys::process_shared_preload_libraries_in_progress }
}

/// Whether `pg_upgrade` started the server.
pub fn is_binary_upgrade() -> bool {
    // SAFETY: the postmaster sets the flag from its command line, before it loads libraries.
    unsafe { pg_sys::IsBinaryUpgrade }
}

/// Whether the server was started with `postgres --single`.
pub fn is_single_user_mode() -> bool {
    // SAFETY: the postmaster sets the flag at its start, and its child processes inherit it.
    unsafe { !pg_sys::IsPostmasterEnvironment }
}

/// Identifies this server to an operator, by its cluster name, host and port.
pub fn describe_server() -> String {
    // SAFETY: the setting is fixed at server start, and is never NULL.
    let cluster_name = unsafe { CStr::from_ptr(pg_sys::cluster_name) }.to_string_lossy();
    // SAFETY: the setting is fixed at server start.
    let port = unsafe { pg_sys::PostPortNumber };
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{cluster_name} {}:{port}", host.display())
        .trim()
        .into()
}

pub fn has_monitor_privileges() -> bool {
    // SAFETY: SQL functions run in a transaction, which catalog lookups need.
    unsafe { pg_sys::has_privs_of_role(pg_sys::GetUserId(), pg_sys::ROLE_PG_MONITOR.into()) }
}

pub fn has_database_owner_privileges() -> bool {
    // SAFETY: SQL functions run in a transaction, which catalog lookups need.
    unsafe { pg_sys::has_privs_of_role(pg_sys::GetUserId(), pg_sys::ROLE_PG_DATABASE_OWNER.into()) }
}

/// Whether the session has the setting with which every dump begins.
pub fn is_restoring_dump() -> bool {
    // SAFETY: only this thread writes the setting.
    unsafe { !pg_sys::check_function_bodies }
}

pub fn is_superuser() -> bool {
    // SAFETY: SQL functions run in a transaction, which catalog lookups need.
    unsafe { pg_sys::superuser() }
}
