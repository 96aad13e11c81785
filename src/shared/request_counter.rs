//! Numbers the requests of backends to the background worker. One response serves all requests up to
//! its number.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::pg::shmem::shared_struct;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RequestNumber(u64);

shared_struct! {
    #[derive(Default)]
    pub struct RequestCounter {
        last_requested: AtomicU64,
        last_completed: AtomicU64,
    }
}

impl RequestCounter {
    pub fn add_request(&self) -> RequestNumber {
        RequestNumber(self.last_requested.fetch_add(1, AcqRel) + 1)
    }

    /// The latest request, unless it is completed.
    pub fn get_pending_request(&self) -> Option<RequestNumber> {
        let request = RequestNumber(self.last_requested.load(Acquire));
        (!self.is_completed(request)).then_some(request)
    }

    pub fn complete_request(&self, request: RequestNumber) {
        self.last_completed.store(request.0, Release);
    }

    pub fn is_completed(&self, request: RequestNumber) -> bool {
        self.last_completed.load(Acquire) >= request.0
    }
}
