//! A cache of one reference that can be cleared. A read is one load, whereas a thread-local `Cell`
//! in a shared library costs a function call.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct CachedRef<T>(AtomicPtr<T>);

impl<T: Sync> CachedRef<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or comes from a static reference.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: &'static T) -> &'static T {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
        value
    }

    pub fn clear(&self) {
        self.0.store(ptr::null_mut(), Release);
    }
}
