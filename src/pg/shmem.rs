//! Restricts what shared memory can contain.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};

use pgrx::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use snowflake_core::generator::Generator;

use super::dsm::SEGMENT_NAME;

/// # Safety
/// The type contains no pointer into the private memory of a process.
pub unsafe trait ProcessShared: Sync {}

// SAFETY: it is a number.
unsafe impl ProcessShared for AtomicBool {}
// SAFETY: it is a number.
unsafe impl ProcessShared for AtomicU32 {}
// SAFETY: it is a number.
unsafe impl ProcessShared for AtomicU64 {}
// SAFETY: it is a number.
unsafe impl ProcessShared for AtomicI64 {}
// SAFETY: its documented contract is to contain only atomics.
unsafe impl ProcessShared for Generator {}

/// Defines a struct that is [`ProcessShared`]. It compiles only if every field is.
macro_rules! shared_struct {
    ($(#[$attribute:meta])* pub struct $name:ident {
        $($(#[$field_attribute:meta])* $visibility:vis $field:ident: $type:ty,)+
    }) => {
        $(#[$attribute])*
        pub struct $name {
            $($(#[$field_attribute])* $visibility $field: $type,)+
        }

        #[allow(unsafe_code, reason = "the bounds check the contract")]
        // SAFETY: the bounds require every field to be `ProcessShared`.
        unsafe impl $crate::pg::shmem::ProcessShared for $name
        where
            $($type: $crate::pg::shmem::ProcessShared,)+
        {
        }
    };
}
pub(crate) use shared_struct;

/// A value that processes read and replace under a lock. It is stored as JSON of at most `CAPACITY`
/// bytes, so that no pointer can get into shared memory.
pub struct SharedValue<T, const CAPACITY: usize> {
    lock: UnsafeCell<pg_sys::LWLock>,
    /// The length, and the buffer.
    json: UnsafeCell<(usize, [u8; CAPACITY])>,
    value_type: PhantomData<fn() -> T>,
}

// SAFETY: every access to `json` holds the lock.
unsafe impl<T, const CAPACITY: usize> Sync for SharedValue<T, CAPACITY> {}
// SAFETY: it contains bytes, and a lock whose wait list consists of process numbers.
unsafe impl<T, const CAPACITY: usize> ProcessShared for SharedValue<T, CAPACITY> {}

impl<T: Default + Serialize + DeserializeOwned, const CAPACITY: usize> Default
    for SharedValue<T, CAPACITY>
{
    fn default() -> Self {
        let mut lock = pg_sys::LWLock::default();
        // SAFETY: the process has shared memory, and a lock that has no waiter can be moved.
        unsafe {
            let tranche_id = pgrx::lwlock::dsm::new_lwlock_tranche_id(SEGMENT_NAME);
            pg_sys::LWLockInitialize(&mut lock, tranche_id);
        }
        Self {
            lock: lock.into(),
            json: Self::serialize(&T::default()).into(),
            value_type: PhantomData,
        }
    }
}

impl<T: Serialize + DeserializeOwned, const CAPACITY: usize> SharedValue<T, CAPACITY> {
    pub fn load(&self) -> T {
        // SAFETY: the lock is initialized, and is held during the copy.
        let (length, buffer) = unsafe {
            pg_sys::LWLockAcquire(self.lock.get(), pg_sys::LWLockMode::LW_SHARED);
            let json = self.json.get().read();
            pg_sys::LWLockRelease(self.lock.get());
            json
        };
        serde_json::from_slice(&buffer[..length]).expect("the buffer contains a serialized value")
    }

    pub fn store(&self, value: &T) {
        let json = Self::serialize(value);
        // SAFETY: the lock is initialized, and is held exclusively during the copy.
        unsafe {
            pg_sys::LWLockAcquire(self.lock.get(), pg_sys::LWLockMode::LW_EXCLUSIVE);
            self.json.get().write(json);
            pg_sys::LWLockRelease(self.lock.get());
        }
    }

    fn serialize(value: &T) -> (usize, [u8; CAPACITY]) {
        let mut cursor = std::io::Cursor::new([0; CAPACITY]);
        serde_json::to_writer(&mut cursor, value).expect("the value fits in CAPACITY bytes");
        (cursor.position() as usize, cursor.into_inner())
    }
}
