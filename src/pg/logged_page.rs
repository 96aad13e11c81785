//! One WAL-logged page that belongs to the whole cluster. Standbys, base backups and point-in-time
//! recovery carry it like a page of a table, whether or not they load this library. The background
//! worker can write it without a database connection or a transaction, which a sequence would need.

use std::ptr;

#[cfg(not(feature = "pg19"))]
use pgrx::pg_sys::BUFFER_LOCK_EXCLUSIVE;
#[cfg(feature = "pg19")]
use pgrx::pg_sys::BufferLockMode::BUFFER_LOCK_EXCLUSIVE;
use pgrx::pg_sys::{self, ForkNumber::MAIN_FORKNUM};

/// The page is in the file `global/9673`. PostgreSQL keeps 8000 to 9999 out of its releases, and
/// assigns numbers from 10000 at run time.
const FILE_NUMBER: u32 = 9673;
pub const LOGGED_PAGE_FILE: &str = "global/9673";

const HEADER_BYTES: usize = std::mem::offset_of!(pg_sys::PageHeaderData, pd_linp);

#[cfg(feature = "pg15")]
const LOCATOR: pg_sys::RelFileNode = pg_sys::RelFileNode {
    spcNode: pg_sys::GLOBALTABLESPACE_OID,
    dbNode: pg_sys::Oid::INVALID,
    relNode: pg_sys::Oid::from_u32(FILE_NUMBER),
};

#[cfg(not(feature = "pg15"))]
const LOCATOR: pg_sys::RelFileLocator = pg_sys::RelFileLocator {
    spcOid: pg_sys::GLOBALTABLESPACE_OID,
    dbOid: pg_sys::Oid::INVALID,
    relNumber: pg_sys::Oid::from_u32(FILE_NUMBER),
};

/// The backend number that `smgropen` takes for a relation that is not temporary.
const NO_BACKEND: i32 = -1;

/// `None` if the page was never written, or fails its checksum.
pub fn read_logged_page() -> Option<Vec<u8>> {
    let mut content = None;
    if has_page() {
        with_locked_buffer(|_, page| {
            // SAFETY: the page is locked, and the range is clamped to its size.
            unsafe {
                let header = page.cast::<pg_sys::PageHeaderData>();
                let is_new = (*header).pd_upper == 0;
                if !is_new {
                    let end = usize::from((*header).pd_lower);
                    let bytes =
                        std::slice::from_raw_parts(page.cast::<u8>(), pg_sys::BLCKSZ as usize);
                    content = Some(bytes.get(HEADER_BYTES..end).unwrap_or_default().to_vec());
                }
            }
        });
    }
    content
}

/// The WAL record is not flushed: the commit of any later transaction flushes it. Raises an error
/// during recovery.
pub fn write_logged_page(content: &[u8]) {
    let end = HEADER_BYTES + content.len();
    assert!(
        end <= pg_sys::BLCKSZ as usize,
        "the content does not fit in a page"
    );
    assert!(!super::recovery::is_standby(), "a standby cannot write WAL");
    if !has_page() {
        create_page();
    }
    // SAFETY: the buffer is pinned and locked exclusively, and the content fits. The critical section
    // keeps a change that is not logged out of shared buffers.
    with_locked_buffer(|buffer, page| unsafe {
        pg_sys::CritSectionCount += 1;
        pg_sys::PageInit(page, pg_sys::BLCKSZ as usize, 0);
        ptr::copy_nonoverlapping(
            content.as_ptr(),
            page.cast::<u8>().add(HEADER_BYTES),
            content.len(),
        );
        (*page.cast::<pg_sys::PageHeaderData>()).pd_lower = end as u16;
        pg_sys::MarkBufferDirty(buffer);
        // The record omits the unused part of a standard page.
        pg_sys::log_newpage_buffer(buffer, true);
        pg_sys::CritSectionCount -= 1;
    });
}

fn has_page() -> bool {
    // SAFETY: the relation handle is used before any call that can close it.
    unsafe {
        let relation = pg_sys::smgropen(LOCATOR, NO_BACKEND);
        pg_sys::smgrexists(relation, MAIN_FORKNUM)
            && pg_sys::smgrnblocks(relation, MAIN_FORKNUM) > 0
    }
}

/// Needs no WAL record, because the replay of a page image creates a missing file.
fn create_page() {
    // Direct I/O needs this alignment.
    #[repr(C, align(4096))]
    struct ZeroPage([u8; pg_sys::BLCKSZ as usize]);
    let mut page = ZeroPage([0; _]);
    // SAFETY: only the background worker creates or extends the file. As in WAL replay, the file may
    // exist already.
    unsafe {
        let relation = pg_sys::smgropen(LOCATOR, NO_BACKEND);
        pg_sys::smgrcreate(relation, MAIN_FORKNUM, true);
        pg_sys::smgrextend(relation, MAIN_FORKNUM, 0, page.0.as_mut_ptr().cast(), false);
    }
}

fn with_locked_buffer(access: impl FnOnce(pg_sys::Buffer, pg_sys::Page)) {
    // SAFETY: a pin needs a resource owner, and no transaction provides one in the background worker.
    // An error ends the process, so the owner is released at exit.
    unsafe {
        if pg_sys::CurrentResourceOwner.is_null() {
            pg_sys::CreateAuxProcessResourceOwner();
        }
        let mode = pg_sys::ReadBufferMode::RBM_ZERO_ON_ERROR;
        let buffer = pg_sys::ReadBufferWithoutRelcache(
            LOCATOR,
            MAIN_FORKNUM,
            0,
            mode,
            ptr::null_mut(),
            true,
        );
        pg_sys::LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE as _);
        access(buffer, pg_sys::BufferGetPage!(buffer).get());
        pg_sys::UnlockReleaseBuffer(buffer);
        // Evicting a buffer opens another relation's file, and this process is not told when such a
        // file is deleted.
        pg_sys::smgrreleaseall();
    }
}
