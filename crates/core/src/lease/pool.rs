//! The rules for the pool id, and the delay of claims after the store may have lost data.

use crate::error::{Error, ErrorKind, Result};
use crate::record::{PoolId, PoolRecord, RecoveryId};
use crate::time::{DurationMs, MonotonicMs};

/// What a server must do about the pool node.
pub(super) enum PoolDecision {
    Join(PoolRecord),
    Create,
    /// Writes `id`, in place of the provisional `replaced_id` if there is one.
    Restore {
        id: PoolId,
        replaced_id: Option<PoolId>,
    },
}

#[derive(Clone, Copy)]
pub(super) struct StoredPool {
    pub record: PoolRecord,
    /// The time since the creation of the node.
    pub age: DurationMs,
    /// The time since the last write of the node.
    pub unchanged_for: DurationMs,
}

impl StoredPool {
    /// Whether a slot that looks free can belong to a server that has not returned after a loss of
    /// data. A new pool can be in a store that has just been emptied.
    pub fn may_lack_holders(self, registration_period: DurationMs) -> bool {
        self.age < registration_period
            || self
                .record
                .borrow_delay
                .is_some_and(|delay| self.unchanged_for < delay)
    }

    fn is_provisional(self) -> bool {
        self.record
            .provisional_for
            .is_some_and(|duration| self.age < duration)
    }
}

/// `recorded_id` is the pool id in the state file. Only a lease holder may restore it: a copy or a
/// rebooted host cannot distinguish a store that lost its data from a mistyped address.
pub(super) fn decide_pool_action(
    recorded_id: Option<PoolId>,
    stored: Option<StoredPool>,
    is_lease_holder: bool,
) -> Result<PoolDecision> {
    match (recorded_id, stored) {
        (None, None) => Ok(PoolDecision::Create),
        (None, Some(pool)) => Ok(PoolDecision::Join(pool.record)),
        (Some(id), Some(pool)) if pool.record.id == id || pool.record.replaced_id == Some(id) => {
            Ok(PoolDecision::Join(pool.record))
        }
        (Some(id), None) if is_lease_holder => Ok(PoolDecision::Restore {
            id,
            replaced_id: None,
        }),
        (Some(id), Some(pool)) if is_lease_holder && pool.is_provisional() => {
            Ok(PoolDecision::Restore {
                id,
                replaced_id: Some(pool.record.id),
            })
        }
        (Some(id), None) => Err(pool_mismatch_error(id, "no pool")),
        (Some(id), Some(pool)) => Err(pool_mismatch_error(
            id,
            &format!("the pool {}", pool.record.id),
        )),
    }
}

fn pool_mismatch_error(recorded_id: PoolId, stored_pool: &str) -> Error {
    Error::new(
        ErrorKind::IdentityUnconfirmed,
        format!(
            "This server belongs to the pool {recorded_id}, but the store has {stored_pool}. IDs \
             are unique only within one pool."
        ),
        "Correct snowflake.zookeeper, snowflake.zookeeper_root or snowflake.postgres. If the store \
         lost its data, a running server of the pool restores it. To move this server to another \
         pool, or if no server of the pool is running, call snowflake_confirm_identity().",
    )
}

pub(super) fn copied_store_error() -> Error {
    Error::new(
        ErrorKind::IdentityUnconfirmed,
        "The data directory is a copy or a restored backup, and snowflake.postgres names this \
         server itself. If its source still runs, each would assign the same worker ids.",
        "If this server replaces its source, stop the source and call snowflake_confirm_identity(). \
         Otherwise set snowflake.postgres to the store that the source uses, and reload.",
    )
}

/// After a loss of data, the slots of holders that have not reconnected look free. This timer gives
/// them time to register again. It uses only the monotonic clock, so a wrong clock cannot shorten it.
#[derive(Default)]
pub(super) struct RegistrationTimer {
    /// A store that was unreachable can have lost data, even if this server has no evidence of it.
    has_seen_outage: bool,
    reconnected_at: Option<MonotonicMs>,
    /// The recovery that the pool node announces, and when this process first read it.
    recovery: Option<(RecoveryId, MonotonicMs)>,
}

impl RegistrationTimer {
    pub fn handle_outage(&mut self) {
        self.has_seen_outage = true;
    }

    pub fn handle_read(&mut self, recovery_id: Option<RecoveryId>, now: MonotonicMs) {
        if std::mem::take(&mut self.has_seen_outage) {
            self.reconnected_at = Some(now);
        }
        if recovery_id != self.recovery.map(|(id, _)| id) {
            self.recovery = recovery_id.map(|id| (id, now));
        }
    }

    /// `None` if the pool node announces no recovery.
    pub fn get_recovery_end(&self, period: DurationMs) -> Option<MonotonicMs> {
        self.recovery.map(|(_, started_at)| started_at + period)
    }

    /// `None` if the store was never unreachable.
    pub fn get_reconnection_end(&self, period: DurationMs) -> Option<MonotonicMs> {
        self.reconnected_at.map(|time| time + period)
    }
}

pub(super) fn claim_delayed_error(cause: &str, period: DurationMs) -> Error {
    Error::new(
        ErrorKind::ClaimDelayed,
        format!("{cause} Running servers get {period} to register their worker ids again."),
        "No action is needed. The server continues by itself after that time.",
    )
}
