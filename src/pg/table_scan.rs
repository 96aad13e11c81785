//! Reads tables below the SQL layer. That runs no code of the table's owner, ignores privileges and
//! row security, and also finds rows that are deleted or belong to prepared transactions.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::ptr;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgRelation, check_for_interrupts};

pub struct BigintColumn {
    pub table: Oid,
    pub number: i16,
    /// A B-tree index with the default operator class, whose first key is the column.
    pub index: Option<Oid>,
}

/// Passes each value that is at least `min_value` to `visit`, in no particular order.
pub fn scan_bigint_column(
    column: &BigintColumn,
    min_value: i64,
    mut visit: impl FnMut(i64) -> ControlFlow<()>,
) {
    let number = usize::try_from(column.number)
        .ok()
        .and_then(NonZeroUsize::new)
        .expect("a user column");
    // SAFETY: the table stays open and locked during the scan, and the attribute is checked to exist
    // and to be passed by value, so reading it as an integer dereferences nothing.
    unsafe {
        let table = PgRelation::with_lock(column.table, pg_sys::AccessShareLock as _);
        let descriptor = table.tuple_desc();
        let attribute = descriptor.get(number.get() - 1).expect("the column exists");
        assert!(
            attribute.attbyval && attribute.attlen == 8,
            "the column is a bigint"
        );
        let mut key = pg_sys::ScanKeyData::default();
        let strategy = pg_sys::BTGreaterEqualStrategyNumber as _;
        pg_sys::ScanKeyInit(
            &mut key,
            column.number,
            strategy,
            pg_sys::F_INT8GE.into(),
            min_value.into(),
        );
        let scan = pg_sys::systable_beginscan(
            table.as_ptr(),
            column.index.unwrap_or(Oid::INVALID),
            column.index.is_some(),
            &raw mut pg_sys::SnapshotAnyData,
            1,
            &mut key,
        );
        while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
            check_for_interrupts();
            let datum = pgrx::heap_getattr_raw(tuple, number, descriptor.as_ptr());
            if datum.is_some_and(|datum| visit(datum.value() as i64).is_break()) {
                break;
            }
        }
        pg_sys::systable_endscan(scan);
    }
}

/// The databases that can contain user data. It needs a transaction, but no current database.
pub fn list_databases() -> Vec<Oid> {
    let mut databases = Vec::new();
    // SAFETY: the catalog stays open and locked during the scan, and the fields that are read are in
    // the fixed part of its rows.
    unsafe {
        let catalog =
            PgRelation::with_lock(pg_sys::DatabaseRelationId, pg_sys::AccessShareLock as _);
        let scan = pg_sys::table_beginscan_catalog(catalog.as_ptr(), 0, ptr::null_mut());
        let direction = pg_sys::ScanDirection::ForwardScanDirection;
        while let Some(tuple) = pg_sys::heap_getnext(scan, direction).as_mut() {
            let database = &*pg_sys::GETSTRUCT!(ptr::from_mut(tuple))
                .get()
                .cast::<pg_sys::FormData_pg_database>();
            let is_template0 = database.datistemplate && !database.datallowconn;
            if !is_template0 && database.datconnlimit != pg_sys::DATCONNLIMIT_INVALID_DB {
                databases.push(database.oid);
            }
        }
        pg_sys::heap_endscan(scan);
    }
    databases
}
