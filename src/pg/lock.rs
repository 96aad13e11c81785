//! ACCESS EXCLUSIVE locks by OID. Unlike `LOCK TABLE`, they apply to every kind of relation, and
//! do not extend to the tables of a view. The caller checks privileges.

use pgrx::pg_sys::{self, Oid};

const MODE: pg_sys::LOCKMODE = pg_sys::AccessExclusiveLock as pg_sys::LOCKMODE;

/// Returns whether the lock was available without waiting.
pub fn try_lock_relation(oid: u32) -> bool {
    // SAFETY: any OID can be locked, also that of a dropped relation.
    unsafe { pg_sys::ConditionalLockRelationOid(Oid::from_u32(oid), MODE) }
}

/// Waits for the lock, and raises an error after `lock_timeout`.
pub fn lock_relation(oid: u32) {
    // SAFETY: as in `try_lock_relation`.
    unsafe { pg_sys::LockRelationOid(Oid::from_u32(oid), MODE) }
}
