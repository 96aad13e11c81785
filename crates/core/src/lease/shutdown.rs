//! The steps of a clean shutdown: read the store, save the final record, release the unneeded
//! part of the lease.

use super::client::LeaseClient;
use super::high_water_mark::HighWaterMarkManager;
use super::types::LeaseAction;
use crate::store::{NodeChange, StoreRequest, StoreResponse};
use crate::time::{ClockReading, DurationMs, MonotonicMs};

/// How long a shutdown waits for its read, and then for its write.
const SHUTDOWN_REQUEST_TIMEOUT: DurationMs = DurationMs::from_millis(500);

/// The states, in order. Every failure and timeout skips the release, which is always safe.
pub(super) enum ShutdownState {
    /// Waiting for the response to the client's last request.
    Draining {
        deadline: MonotonicMs,
    },
    /// The read shows that the store responds. If it does not, the server keeps its lease, so that
    /// it can generate after a restart during the outage.
    Reading {
        deadline: MonotonicMs,
    },
    /// The state file must have the shortened lease, or none, before the store releases the rest.
    Saving {
        release: Option<Vec<NodeChange>>,
    },
    ReadyToRelease(Vec<NodeChange>),
    Releasing {
        deadline: MonotonicMs,
    },
    Done,
}

pub(super) enum ShutdownInput {
    Poll,
    Response(StoreResponse),
    SaveSucceeded,
    SaveFailed,
}

impl ShutdownState {
    pub fn new(now: ClockReading) -> Self {
        Self::Draining {
            deadline: now.monotonic + SHUTDOWN_REQUEST_TIMEOUT,
        }
    }

    /// Returns the next state and its action. A poll that has no action waits until the next event,
    /// or until [`Self::poll_timeout`].
    pub fn handle_input(
        self,
        input: ShutdownInput,
        client: Option<&mut LeaseClient>,
        manager: &mut HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> (Self, Option<LeaseAction>) {
        use ShutdownInput::{Poll, Response, SaveFailed, SaveSucceeded};
        let is_timed_out = self
            .poll_timeout()
            .is_some_and(|deadline| now.monotonic >= deadline);
        let client = client.filter(|client| client.is_connected() && !is_timed_out);
        match (self, input, client) {
            (Self::Draining { deadline }, Poll, Some(client)) if !client.is_awaiting_response() => {
                let request = client.build_read_request();
                (Self::Reading { deadline }, Some(LeaseAction::Send(request)))
            }
            (Self::Reading { .. }, Response(StoreResponse::Read(snapshot)), Some(client)) => {
                let release = client.plan_release(&snapshot, manager, now);
                (Self::Saving { release }, None)
            }
            (Self::Reading { .. }, Response(_), _) => (Self::Saving { release: None }, None),
            (Self::Draining { .. } | Self::Reading { .. }, Poll, None) => {
                Self::start_save(None, manager, now)
            }
            (Self::Saving { release }, Poll, _) => Self::start_save(release, manager, now),
            (
                Self::Saving {
                    release: Some(changes),
                },
                SaveSucceeded,
                _,
            ) => (Self::ReadyToRelease(changes), None),
            (Self::Saving { .. }, SaveSucceeded | SaveFailed, _) => (Self::Done, None),
            (Self::ReadyToRelease(changes), Poll, Some(_)) => {
                let deadline = now.monotonic + SHUTDOWN_REQUEST_TIMEOUT;
                let request = StoreRequest::Write(changes);
                (
                    Self::Releasing { deadline },
                    Some(LeaseAction::Send(request)),
                )
            }
            (Self::Releasing { .. }, Response(_), _) => (Self::Done, None),
            (Self::ReadyToRelease(_) | Self::Releasing { .. }, Poll, None)
            | (Self::Done, Poll, _) => (Self::Done, Some(LeaseAction::Exit)),
            (state, _, _) => (state, None),
        }
    }

    pub fn poll_timeout(&self) -> Option<MonotonicMs> {
        match self {
            Self::Draining { deadline }
            | Self::Reading { deadline }
            | Self::Releasing { deadline } => Some(*deadline),
            Self::Saving { .. } | Self::ReadyToRelease(_) | Self::Done => None,
        }
    }

    fn start_save(
        release: Option<Vec<NodeChange>>,
        manager: &HighWaterMarkManager<'_>,
        now: ClockReading,
    ) -> (Self, Option<LeaseAction>) {
        match manager.build_final_record(now) {
            Some(record) => (Self::Saving { release }, Some(LeaseAction::Save(record))),
            None => (Self::Done, Some(LeaseAction::Exit)),
        }
    }
}
