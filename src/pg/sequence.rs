//! Reads and writes a sequence that serves as a variable, regardless of the user's privileges.

use std::ffi::CStr;

#[cfg(not(feature = "pg19"))]
use pgrx::pg_sys::BUFFER_LOCK_SHARE;
#[cfg(feature = "pg19")]
use pgrx::pg_sys::BufferLockMode::BUFFER_LOCK_SHARE;
use pgrx::pg_sys::{self, Oid};
use pgrx::{PgRelation, Spi};

#[derive(Clone, Copy, PartialEq)]
pub struct SequenceState {
    pub last_value: i64,
    pub is_called: bool,
}

/// Returns `None` unless `sequence` exists and is a sequence. It is cheap enough for each
/// transaction, and leaves no lock and no state for `currval()`.
pub fn read_state(sequence: Oid) -> Option<SequenceState> {
    // SAFETY: the relation is open and locked. A sequence has one page with one row, whose data
    // has the layout of `FormData_pg_sequence_data`, and the page is locked while it is read.
    unsafe {
        let relation =
            pg_sys::try_relation_open(sequence, pg_sys::AccessShareLock as _).as_mut()?;
        let is_sequence = (*relation.rd_rel).relkind as u8 == pg_sys::RELKIND_SEQUENCE;
        let value = is_sequence.then(|| {
            let buffer = pg_sys::ReadBuffer(relation, 0);
            pg_sys::LockBuffer(buffer, BUFFER_LOCK_SHARE as _);
            let page = pg_sys::BufferGetPage!(buffer).get();
            let first_item = (*page.cast::<pg_sys::PageHeaderData>()).pd_linp.as_ptr();
            let row = page
                .byte_add((*first_item).lp_off() as usize)
                .cast::<pg_sys::HeapTupleHeaderData>();
            let data = row
                .byte_add((*row).t_hoff.into())
                .cast::<pg_sys::FormData_pg_sequence_data>();
            let value = SequenceState {
                last_value: (*data).last_value,
                is_called: (*data).is_called,
            };
            pg_sys::UnlockReleaseBuffer(buffer);
            value
        });
        pg_sys::relation_close(relation, pg_sys::AccessShareLock as _);
        value
    }
}

pub fn read_start_value(sequence: Oid) -> Option<i64> {
    let cache = pg_sys::SysCacheIdentifier::SEQRELID;
    // SAFETY: this cache has one key, and contains the rows of pg_sequence.
    unsafe {
        let row =
            std::ptr::from_mut(pg_sys::SearchSysCache1(cache as _, sequence.into()).as_mut()?);
        let start_value = (*pg_sys::GETSTRUCT!(row)
            .get()
            .cast::<pg_sys::FormData_pg_sequence>())
        .seqstart;
        pg_sys::ReleaseSysCache(row);
        Some(start_value)
    }
}

/// Sets both the start value and the last value. Unlike `setval()`, this is transactional.
pub fn restart_as_owner(sequence: Oid, value: i64) {
    let mut user = Oid::INVALID;
    let mut security_context = 0;
    // SAFETY: the relation is open and locked while its name and owner are read. After an error,
    // the abort of the transaction or subtransaction restores the user.
    unsafe {
        let relation = PgRelation::with_lock(sequence, pg_sys::ShareRowExclusiveLock as _);
        let properties = &*(*relation.as_ptr()).rd_rel;
        let name = CStr::from_ptr(pg_sys::quote_qualified_identifier(
            pg_sys::get_namespace_name(properties.relnamespace),
            properties.relname.data.as_ptr(),
        ));
        let owner = properties.relowner;
        drop(relation);

        // The name is in the server encoding, so it cannot pass through a `str`.
        let options = format!(" START WITH {value} RESTART\0");
        let statement = [b"ALTER SEQUENCE ", name.to_bytes(), options.as_bytes()].concat();
        pg_sys::GetUserIdAndSecContext(&mut user, &mut security_context);
        let restrictions =
            pg_sys::SECURITY_LOCAL_USERID_CHANGE | pg_sys::SECURITY_RESTRICTED_OPERATION;
        pg_sys::SetUserIdAndSecContext(owner, security_context | restrictions as i32);
        let status = Spi::connect_mut(|_| pg_sys::SPI_execute(statement.as_ptr().cast(), false, 0));
        pg_sys::SetUserIdAndSecContext(user, security_context);
        assert_eq!(status, pg_sys::SPI_OK_UTILITY as i32);
    }
}
