//! Finds the objects of the extension, in whichever schema it is. It runs no SQL, so it depends on
//! no privilege, search path or transaction snapshot.

use std::ffi::{CStr, CString};
use std::ptr;

use pgrx::heap_tuple::PgHeapTuple;
use pgrx::pg_sys::{self, Oid};
use pgrx::{FromDatum, PgRelation};

pub fn find_extension_relation(name: &CStr) -> Option<Oid> {
    let schema = find_extension_schema()?;
    // SAFETY: the name ends in NUL.
    let relation = unsafe { pg_sys::get_relname_relid(name.as_ptr(), schema) };
    is_extension_member(pg_sys::RelationRelationId, relation).then_some(relation)
}

pub fn is_table(relation: Oid) -> bool {
    // SAFETY: the function accepts any OID.
    unsafe { pg_sys::get_rel_relkind(relation) as u8 == pg_sys::RELKIND_RELATION }
}

pub fn read_text_column(table: Oid, column_name: &str) -> Vec<String> {
    scan_table(table, |row| row.get_by_name(column_name).ok()?)
}

/// Returns `None` if there is no comment, or if it is long or not UTF-8.
pub fn read_extension_comment() -> Option<String> {
    const MAX_LENGTH: usize = 1000;
    // SAFETY: the result is null, or a string that ends in NUL.
    let comment = unsafe {
        let comment = pg_sys::GetComment(find_extension(), pg_sys::ExtensionRelationId, 0);
        CStr::from_ptr(comment.as_ref()?)
    };
    let comment = comment.to_str().ok()?;
    (comment.len() <= MAX_LENGTH).then(|| comment.into())
}

/// `comment` must be ASCII, which is valid in every server encoding.
pub fn write_extension_comment(comment: &str) {
    let comment = CString::new(comment).expect("the comment has no NUL");
    // SAFETY: the comment ends in NUL.
    unsafe {
        pg_sys::CreateComments(
            find_extension(),
            pg_sys::ExtensionRelationId,
            0,
            comment.as_ptr(),
        );
        pg_sys::CommandCounterIncrement();
    }
}

/// The extension's function with exactly this name and these argument types.
pub(super) fn find_extension_function(name: &CStr, argument_types: &[Oid]) -> Option<Oid> {
    let schema = find_extension_schema()?;
    // SAFETY: the keys have the types of this cache's index: name, oidvector and oid. pg_proc's
    // first column is its oid.
    let function = unsafe {
        let type_vector =
            pg_sys::buildoidvector(argument_types.as_ptr(), argument_types.len() as i32);
        pg_sys::GetSysCacheOid(
            pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as _,
            pg_sys::Anum_pg_proc_oid as _,
            name.as_ptr().into(),
            type_vector.into(),
            schema.into(),
            0.into(),
        )
    };
    is_extension_member(pg_sys::ProcedureRelationId, function).then_some(function)
}

pub(super) fn can_user_execute(function: Oid) -> bool {
    use pgrx::IntoDatum;
    let arguments = [function.into_datum(), "EXECUTE".into_datum()];
    // SAFETY: the function takes an oid and a text, and returns a boolean.
    unsafe {
        pgrx::direct_function_call(pg_sys::has_function_privilege_id, &arguments) == Some(true)
    }
}

/// Other roles may be able to create objects in the extension's schema, with any unused name.
fn is_extension_member(catalog: Oid, object: Oid) -> bool {
    // SAFETY: the function accepts any OIDs.
    let extension = unsafe { pg_sys::getExtensionOfObject(catalog, object) };
    extension != Oid::INVALID && extension == find_extension()
}

/// Returns the invalid OID if the extension does not exist.
fn find_extension() -> Oid {
    // SAFETY: the name ends in NUL.
    unsafe { pg_sys::get_extension_oid(c"snowflake".as_ptr(), true) }
}

fn find_extension_schema() -> Option<Oid> {
    let extension = find_extension();
    // PostgreSQL 15 does not export get_extension_schema().
    let schemas = scan_table(pg_sys::ExtensionRelationId, |row| {
        let is_this_extension = row.get_by_name::<Oid>("oid").ok()? == Some(extension);
        row.get_by_name("extnamespace")
            .ok()?
            .filter(|_| is_this_extension)
    });
    schemas.first().copied()
}

type CatalogRow<'a> = PgHeapTuple<'a, pgrx::AllocatedByPostgres>;

/// Reads a small table as PostgreSQL reads a catalog.
fn scan_table<T: FromDatum>(
    table: Oid,
    extract_value: impl Fn(&CatalogRow<'_>) -> Option<T>,
) -> Vec<T> {
    let mut values = Vec::new();
    // SAFETY: the relation stays open and locked during the scan, and each row is used only until
    // the next is fetched. After an error, the transaction's abort ends the scan.
    unsafe {
        let relation = PgRelation::with_lock(table, pg_sys::AccessShareLock as _);
        // A null snapshot selects the catalog snapshot.
        let snapshot = ptr::null_mut();
        let keys = ptr::null_mut();
        let scan =
            pg_sys::systable_beginscan(relation.as_ptr(), Oid::INVALID, false, snapshot, 0, keys);
        while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
            values.extend(extract_value(&PgHeapTuple::from_heap_tuple(
                relation.tuple_desc(),
                tuple,
            )));
        }
        pg_sys::systable_endscan(scan);
    }
    values
}
