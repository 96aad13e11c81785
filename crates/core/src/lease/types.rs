//! The inputs and outputs of the lease state machine.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::layout::{Layout, WorkerSlot};
use crate::record::{
    DataMark, DecodeError, FileOrigin, Lease, PoolId, STATE_FILE, StateFileRecord,
};
use crate::store::StoreRequest;
use crate::time::UnixMs;

/// What a server knows when its background worker starts.
pub struct StartupInput {
    pub stored_state: StoredState,
    pub role: ServerRole,
    /// Used only with a fixed worker id.
    pub data_mark: Option<DataMark>,
    /// Whether an operator has just called `snowflake_confirm_identity()`.
    pub is_confirmed: bool,
    /// Must ask the operating system at each call. The state of a generator in this process would be
    /// the same in a clone of the virtual machine.
    pub draw_random: fn() -> u64,
}

/// The result of reading the state file.
pub enum StoredState {
    Missing,
    Corrupt(DecodeError),
    Valid(StateFileRecord, FileOrigin),
}

impl StartupInput {
    /// Whether another server can have the data of this one, and with it a store in that data.
    pub(super) fn is_copy(&self) -> bool {
        let has_copied_file = self
            .stored_state
            .get_record()
            .is_some_and(|(record, origin)| record.is_copy || origin == FileOrigin::Copy);
        match self.role {
            ServerRole::Standby => true,
            ServerRole::Primary { was_promoted, .. } => {
                has_copied_file && !was_promoted && !self.is_confirmed
            }
        }
    }
}

impl StoredState {
    /// Fails if the server has generated IDs with another layout.
    pub fn check_layout(&self, layout: &Layout) -> Result<()> {
        match self.get_record() {
            Some((record, _)) if !record.is_unused => {
                layout.check_matches(&record.layout, &format!("the file \"{STATE_FILE}\""))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn get_record(&self) -> Option<(&StateFileRecord, FileOrigin)> {
        match self {
            Self::Valid(record, origin) => Some((record, *origin)),
            Self::Missing | Self::Corrupt(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ServerRole {
    Standby,
    Primary {
        /// Changes at each promotion and point-in-time recovery.
        timeline: u32,
        /// Whether the running postmaster was started as a standby.
        was_promoted: bool,
    },
}

#[derive(Clone, Debug)]
pub enum LeaseAction {
    /// Make the record durable, and call `handle_save_result` before any other method.
    Save(StateFileRecord),
    Send(StoreRequest),
    Log(LogEvent),
    /// The shutdown is complete.
    Exit,
}

/// An abnormal event that the server handles without an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogEvent {
    CorruptStateFile(Error),
    /// A slot node is unreadable, so its worker id is skipped.
    UnreadableNode(Error),
    /// The store has lost an acknowledged write of this server's reservation.
    ReservationMissing {
        slot: WorkerSlot,
    },
    /// The store lost this server's reservation, and another server claimed the slot.
    LeaseLost {
        slot: WorkerSlot,
    },
    /// Another process renews the same claim.
    SharedToken {
        slot: WorkerSlot,
    },
    PoolCreated(PoolId),
    PoolRestored(PoolId),
    /// A returning lease holder has replaced the provisional pool id that this server had recorded.
    PoolIdAdopted {
        previous: PoolId,
        current: PoolId,
    },
    PoolMostlyReserved {
        reserved_count: u32,
        worker_count: u32,
    },
    /// The claim starts after the clock's time, because every free slot is still reserved.
    ClaimedReservedSlot {
        slot: WorkerSlot,
        start_time: UnixMs,
    },
    /// The server moved to another slot to return to the clock. This is the only event after which
    /// its IDs decrease.
    ClockRecovery {
        used_until: UnixMs,
        slot: WorkerSlot,
        start_time: UnixMs,
    },
    ClockSkew {
        local_clock: UnixMs,
        store_clock: UnixMs,
    },
}

impl fmt::Display for LogEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CorruptStateFile(error) => write!(formatter, "{error} Claiming a new worker id."),
            Self::UnreadableNode(error) => write!(formatter, "{error} The worker id is skipped."),
            Self::ReservationMissing { slot } => {
                write!(
                    formatter,
                    "the store lost the reservation of {slot}; restoring it"
                )
            }
            Self::LeaseLost { slot } => write!(
                formatter,
                "the store lost the reservation of {slot}, and another server has claimed it; \
                 claiming a new worker id. IDs that both servers generated since then can be equal"
            ),
            Self::SharedToken { slot } => write!(
                formatter,
                "another server renews this server's lease on {slot}, as after a clone of a running \
                 virtual machine; claiming a new worker id. IDs that both servers generated since \
                 the clone can be equal"
            ),
            Self::PoolCreated(id) => write!(formatter, "created the pool {id}"),
            Self::PoolRestored(id) => {
                write!(formatter, "the store lost the pool {id}; restored it")
            }
            Self::PoolIdAdopted { previous, current } => write!(
                formatter,
                "a returning lease holder replaced the provisional pool id {previous} with {current}"
            ),
            Self::PoolMostlyReserved {
                reserved_count,
                worker_count,
            } => write!(
                formatter,
                "{reserved_count} of {worker_count} worker ids of this datacenter are reserved; if \
                 their servers reboot together, some will start up to snowflake.lease ahead of the \
                 clock. Use more datacenter ids, or a shorter snowflake.lease"
            ),
            Self::ClaimedReservedSlot { slot, start_time } => write!(
                formatter,
                "every free worker id is still reserved; claimed {slot}, and its IDs start at \
                 {start_time}"
            ),
            Self::ClockRecovery {
                used_until,
                slot,
                start_time,
            } => write!(
                formatter,
                "IDs had reached {used_until}, so the clock was wrong; claimed {slot}, and IDs \
                 continue from {start_time}"
            ),
            Self::ClockSkew {
                local_clock,
                store_clock,
            } => write!(
                formatter,
                "the clock of this host is at {local_clock}, and the clock of the store is at \
                 {store_clock}"
            ),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseStatus {
    pub lease: Option<Lease>,
    pub pool_id: Option<PoolId>,
    /// The number of unexpired borrowed ranges.
    pub borrowed_count: u32,
    /// Whether a call would get an ID, after at most one write of the state file.
    pub can_generate: bool,
    pub is_connected: bool,
    pub error: Option<Error>,
    pub counters: LeaseCounters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseCounters {
    pub claim_count: u64,
    pub renewal_count: u64,
    pub store_failure_count: u64,
    pub state_write_count: u64,
}
