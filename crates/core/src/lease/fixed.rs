//! The lease on a fixed worker id, which involves no store and lasts until the layout ends. Only the
//! identity of the data directory shows that no other server has the same worker id.

use super::high_water_mark::HighWaterMarkManager;
use super::types::{ServerRole, StartupInput, StoredState};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::generator::Generator;
use crate::layout::WorkerSlot;
use crate::record::{FileOrigin, Lease, LeaseScope, Reservation, Token, corrupt_state_file_error};
use crate::time::ClockReading;

/// Whether the caller must look for the newest ID in the tables, and pass it as the data mark. That
/// is so for a new lease on a primary whose data has no mark: at the first start, after
/// `pg_upgrade`, or with data that release 0.1.0 wrote.
pub fn needs_data_scan(config: &Config, input: &StartupInput) -> bool {
    let may_start = config
        .get_fixed_slot()
        .is_some_and(|slot| check_identity(config, slot, input).is_ok());
    may_start
        && matches!(input.role, ServerRole::Primary { .. })
        && input.data_mark.is_none()
        && find_resumable_lease(config, input).is_none()
}

pub(super) fn start_fixed_lease<'g>(
    generator: &'g Generator,
    config: &Config,
    slot: WorkerSlot,
    input: &StartupInput,
    now: ClockReading,
) -> Result<HighWaterMarkManager<'g>> {
    check_identity(config, slot, input)?;
    let record = input.stored_state.get_record().map(|(record, _)| record);
    let lease_scope = build_lease_scope(config, input.role);
    let mut manager = HighWaterMarkManager::new(generator, config, lease_scope, input);
    if let Some(lease) = find_resumable_lease(config, input) {
        manager.switch_lease(lease);
        return Ok(manager);
    }

    let previous_slot = record
        .map(|record| record.slot)
        .or(input.data_mark.map(|mark| mark.slot));
    let mut from = config.layout.epoch();
    let has_started_as_primary = matches!(
        input.role,
        ServerRole::Primary {
            was_promoted: false,
            ..
        }
    );
    if previous_slot.is_some() || !has_started_as_primary {
        // The previous server can have generated IDs that are not in the data, ahead of its clock.
        from = now.wall + config.lease.max_lead;
    }
    if let Some(data_mark) = input.data_mark {
        manager.skip_to(data_mark.high_water_mark);
        if data_mark.slot == slot {
            from = from.max(data_mark.high_water_mark);
        }
    }
    let until = config.layout.end_time().max(from);
    let reservation = Reservation {
        token: Token::FIXED_WORKER_ID,
        from,
        until,
    };
    let lease = Lease { slot, reservation };

    // An operator recovers from a wrong clock by choosing an unused worker id.
    let has_new_slot = previous_slot.is_some_and(|previous| previous != slot);
    if has_new_slot && manager.is_far_ahead_of(now.wall) {
        manager.switch_lease_and_rewind(lease, from);
    } else {
        manager.switch_lease(lease);
    }
    Ok(manager)
}

fn build_lease_scope(config: &Config, role: ServerRole) -> LeaseScope {
    match role {
        ServerRole::Standby => config.get_lease_scope().with_standby(),
        ServerRole::Primary { timeline, .. } => config.get_lease_scope().with_timeline(timeline),
    }
}

/// The lease of a server that continues with its own state file, worker id and timeline.
fn find_resumable_lease(config: &Config, input: &StartupInput) -> Option<Lease> {
    let (record, origin) = input.stored_state.get_record()?;
    let is_resumable =
        origin.is_original() && record.lease_scope == build_lease_scope(config, input.role);
    record.get_lease().filter(|_| is_resumable)
}

fn check_identity(config: &Config, slot: WorkerSlot, input: &StartupInput) -> Result<()> {
    let is_confirmed = input.is_confirmed || !config.check_identity;
    let record = input.stored_state.get_record();
    match input.role {
        ServerRole::Standby => {
            let is_resuming = find_resumable_lease(config, input).is_some();
            // The data mark is replicated, so it is more recent than the state file.
            let recorded_slot = record
                .filter(|_| !is_resuming)
                .map(|(record, _)| record.slot);
            if input.data_mark.map(|mark| mark.slot).or(recorded_slot) == Some(slot) {
                return Err(shared_worker_id_error(slot));
            }
            if !is_resuming && !is_confirmed {
                return Err(unconfirmed_standby_error(slot));
            }
        }
        ServerRole::Primary { was_promoted, .. } => {
            let origin = record
                .map(|(_, origin)| origin)
                .or(input.data_mark.map(|mark| mark.origin));
            let has_source_slot = record.is_some_and(|(record, _)| record.slot == slot)
                || input.data_mark.is_some_and(|mark| mark.slot == slot);
            if origin == Some(FileOrigin::Copy) && has_source_slot && !was_promoted && !is_confirmed
            {
                return Err(unconfirmed_copy_error(slot));
            }
        }
    }
    match &input.stored_state {
        StoredState::Corrupt(reason) => Err(corrupt_state_file_error(reason)),
        StoredState::Missing | StoredState::Valid(..) => Ok(()),
    }
}

fn shared_worker_id_error(slot: WorkerSlot) -> Error {
    Error::new(
        ErrorKind::Standby,
        format!(
            "The standby has {slot}, as its primary has, so it would repeat the primary's IDs."
        ),
        "Generate IDs on the primary, or promote this server. Or give it a \
         snowflake.worker_id that no other server has, reload, and call snowflake_confirm_identity().",
    )
}

fn unconfirmed_standby_error(slot: WorkerSlot) -> Error {
    Error::new(
        ErrorKind::Standby,
        format!("The standby cannot verify that no other server has {slot}."),
        "If neither the primary nor another standby has this worker id, call \
         snowflake_confirm_identity(). Otherwise generate IDs on the primary, or promote this server.",
    )
}

fn unconfirmed_copy_error(slot: WorkerSlot) -> Error {
    Error::new(
        ErrorKind::IdentityUnconfirmed,
        format!(
            "The data directory is a copy or a restored backup of a server that has {slot}. If that \
             server still runs, both would generate the same IDs."
        ),
        "If this server replaces the other server, stop the other server and call \
         snowflake_confirm_identity(). Otherwise set a snowflake.worker_id that no other server \
         has, and reload.",
    )
}
