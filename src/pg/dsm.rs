//! The extension's segment of dynamic shared memory. The first process that needs it creates it, with
//! or without preloading. It lasts until the server stops or restarts after a crash.

use std::ffi::{CStr, c_void};

use pgrx::pg_sys::panic::CaughtError;
use pgrx::prelude::*;
use snowflake_core::error::{Error, ErrorKind};

use super::ereport::raise_error;
use super::shmem::ProcessShared;

pub(super) const SEGMENT_NAME: &CStr = c"snowflake";

/// One `T`, and one `E` for each possible backend.
pub struct Segment<T: 'static, E: 'static> {
    pub value: &'static T,
    pub backend_values: &'static [E],
}

#[repr(C)]
struct SegmentContent<T, E> {
    value: T,
    backend_values: [E; 0],
}

impl<T: ProcessShared + Default, E: ProcessShared + Default> Segment<T, E> {
    /// Raises an error if the segment cannot be created. The extension calls this at most once in a
    /// process, and with one pair of types.
    pub fn attach() -> Self {
        let size = size_of::<SegmentContent<T, E>>() + get_backend_count() * size_of::<E>();
        let address = PgTryBuilder::new(|| attach_segment(size, Self::initialize))
            .catch_others(|cause| raise_error(allocation_error(&cause)))
            .execute();
        let content = address.cast::<SegmentContent<T, E>>();
        // SAFETY: `initialize` has run, and the mapping is pinned. PostgreSQL removes it at the exit
        // of the process, after the last transaction and the `before_shmem_exit` callbacks.
        unsafe {
            let first = (&raw const (*content).backend_values).cast::<E>();
            Self {
                value: &(*content).value,
                backend_values: std::slice::from_raw_parts(first, get_backend_count()),
            }
        }
    }

    extern "C-unwind" fn initialize(address: *mut c_void) {
        const { assert!(align_of::<T>() <= pg_sys::PG_CACHE_LINE_SIZE as usize) };
        let content = address.cast::<SegmentContent<T, E>>();
        // SAFETY: the new segment has the size that `attach` computed, and is aligned to a cache line.
        // The guard reports a panic as an error.
        unsafe {
            pg_sys::panic::pgrx_extern_c_guard(|| {
                (&raw mut (*content).value).write(T::default());
                let first = (&raw mut (*content).backend_values).cast::<E>();
                (0..get_backend_count()).for_each(|index| first.add(index).write(E::default()));
            });
        }
    }
}

fn get_backend_count() -> usize {
    // SAFETY: the postmaster sets the variable once, before it starts any process.
    unsafe { pg_sys::MaxBackends as usize }
}

type Initializer = extern "C-unwind" fn(*mut c_void);

#[cfg(any(feature = "pg17", feature = "pg18"))]
fn attach_segment(size: usize, initialize: Initializer) -> *mut c_void {
    // SAFETY: the name ends in NUL. PostgreSQL checks the size of an existing segment.
    unsafe { pg_sys::GetNamedDSMSegment(SEGMENT_NAME.as_ptr(), size, Some(initialize), &mut false) }
}

#[cfg(feature = "pg19")]
fn attach_segment(size: usize, initialize: Initializer) -> *mut c_void {
    extern "C-unwind" fn run_initializer(address: *mut c_void, argument: *mut c_void) {
        // SAFETY: the argument is the function pointer that is passed below.
        let initialize = unsafe { std::mem::transmute::<*mut c_void, Initializer>(argument) };
        initialize(address);
    }
    let name = SEGMENT_NAME.as_ptr();
    let argument = initialize as *mut c_void;
    // SAFETY: the name ends in NUL. PostgreSQL checks the size of an existing segment.
    unsafe { pg_sys::GetNamedDSMSegment(name, size, Some(run_initializer), &mut false, argument) }
}

/// These versions have no registry of segments, so the handle is in the main shared memory. The
/// segment itself is not, because an overflow of the lock table can leave too little of that.
#[cfg(any(feature = "pg15", feature = "pg16"))]
fn attach_segment(size: usize, initialize: Initializer) -> *mut c_void {
    /// The index of `AddinShmemInitLock`, which pgrx does not bind.
    const ADDIN_SHMEM_INIT_LOCK: usize = 21;
    const NO_HANDLE: pg_sys::dsm_handle = 0;
    // SAFETY: the lock protects the handle, and an error releases the lock. The handle is stored last,
    // so it always refers to an initialized and pinned segment.
    unsafe {
        let lock = &raw mut (*pg_sys::MainLWLockArray.add(ADDIN_SHMEM_INIT_LOCK)).lock;
        pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE);
        let mut exists = false;
        let handle_size = size_of::<pg_sys::dsm_handle>();
        let handle = pg_sys::ShmemInitStruct(SEGMENT_NAME.as_ptr(), handle_size, &mut exists)
            .cast::<pg_sys::dsm_handle>();
        if !exists {
            handle.write(NO_HANDLE);
        }
        let segment = if *handle == NO_HANDLE {
            let segment = pg_sys::dsm_create(size, 0);
            initialize(pg_sys::dsm_segment_address(segment));
            pg_sys::dsm_pin_segment(segment);
            handle.write(pg_sys::dsm_segment_handle(segment));
            segment
        } else {
            pg_sys::dsm_attach(*handle)
        };
        assert!(!segment.is_null(), "the pinned segment does not exist");
        pg_sys::dsm_pin_mapping(segment);
        pg_sys::LWLockRelease(lock);
        pg_sys::dsm_segment_address(segment)
    }
}

fn allocation_error(cause: &CaughtError) -> Error {
    let (CaughtError::PostgresError(report)
    | CaughtError::ErrorReport(report)
    | CaughtError::RustPanic {
        ereport: report, ..
    }) = cause;
    Error::new(
        ErrorKind::SharedMemoryUnavailable,
        format!("PostgreSQL reported: {}.", report.message()),
        "Free space in /dev/shm, or check dynamic_shared_memory_type, and repeat the call. Otherwise \
         add snowflake to shared_preload_libraries and restart, which allocates the memory at the start.",
    )
}
