//! The functions behind the views `snowflake_status` and `snowflake_workers`.

use std::sync::atomic::Ordering::Relaxed;

use snowflake_core::time::DurationMs;
use snowflake_core::worker_list::WorkerListEntry;

use crate::backend::layout_cache::get_layout_setting;
use crate::backend::status::fetch_status;
use crate::backend::wait::redact_error;
use crate::backend::worker_list::fetch_worker_list;
use crate::pg::clock::{self, Timestamp};
use crate::pg::ereport::OrRaise;
use crate::pg::fmgr::sql_functions;
use crate::pg::result_set::ResultRow;
use crate::shared::state::{SharedState, attach_shared_state};
use crate::shared::status::WorkerStatus;

sql_functions! {
    #[symbol = "status_wrapper"]
    fn get_status() -> Vec<ResultRow> {
        let shared = attach_shared_state();
        vec![build_status_row(&fetch_status(shared), shared)]
    }

    #[symbol = "workers_wrapper"]
    fn list_workers() -> Vec<ResultRow> {
        fetch_worker_list().or_raise().into_iter().map(build_worker_row).collect()
    }
}

fn build_status_row(status: &WorkerStatus, shared: &SharedState) -> ResultRow {
    let now = clock::read_clocks().wall;
    let mut clock_lead = None;
    let mut lease_remaining = None;
    if let Some(lease) = status.lease {
        let next_id_time = shared.generator.get_used_until().max(now);
        clock_lead = Some(next_id_time - now);
        if status.has_store() {
            lease_remaining = Some((lease.reservation.until - next_id_time).max(DurationMs::ZERO));
        }
    }
    let slot = status.lease.map(|lease| lease.slot);
    let last_error = status.last_error.as_ref();
    let layout = get_layout_setting().ok();
    let pid = shared.worker.get_pid();
    ResultRow::default()
        .add_column("state", <&str>::from(status.state))
        .add_column("mode", status.mode.map(<&str>::from))
        .add_column("datacenter_id", slot.map(|slot| slot.datacenter_id as i32))
        .add_column("worker_id", slot.map(|slot| slot.worker_id as i32))
        .add_column(
            "zookeeper_connected",
            status.has_store().then_some(status.is_connected),
        )
        .add_column(
            "lease_remaining_ms",
            lease_remaining.map(DurationMs::as_millis),
        )
        .add_column("clock_lead_ms", clock_lead.map(DurationMs::as_millis))
        .add_column(
            "last_error",
            last_error.map(|recorded| redact_error(recorded.error().clone()).to_string()),
        )
        .add_column(
            "last_error_at",
            last_error.map(|recorded| Timestamp::from_unix_ms(recorded.started_at)),
        )
        .add_column("layout", layout.map(|layout| layout.to_string()))
        .add_column(
            "layout_ends_at",
            layout.map(|layout| Timestamp::from_unix_ms(layout.end_time())),
        )
        .add_column("claims", status.counters.claim_count as i64)
        .add_column("renewals", status.counters.renewal_count as i64)
        .add_column(
            "zookeeper_failures",
            status.counters.store_failure_count as i64,
        )
        .add_column("state_writes", status.counters.state_write_count as i64)
        .add_column("waits", shared.wait_count.load(Relaxed) as i64)
        .add_column(
            "failed_calls",
            shared.failed_call_count.load(Relaxed) as i64,
        )
        .add_column("pid", pid.map(|pid| pid.get() as i32))
        .add_column("pool_id", status.pool_id.map(|id| id.to_string()))
        .add_column(
            "worker_id_count",
            i32::from(slot.is_some()) + status.borrowed_count as i32,
        )
}

fn build_worker_row(entry: WorkerListEntry) -> ResultRow {
    ResultRow::default()
        .add_column("datacenter_id", entry.slot.datacenter_id as i32)
        .add_column("worker_id", entry.slot.worker_id as i32)
        .add_column("live", entry.holder.is_some())
        .add_column("holder", entry.holder)
        .add_column(
            "reserved_until",
            entry.reserved_until.map(Timestamp::from_unix_ms),
        )
}
