//! The start and the exit of the background worker. It can exit at any point, because backends never
//! pass the ceiling that it last published.

use snowflake_core::config::{Config, Mode};
use snowflake_core::error::{Error, Result};
use snowflake_core::lease::{LeaseStatus, StartupInput, needs_data_scan};
use snowflake_core::record::{DataMark, FileOrigin};
use snowflake_core::time::DurationMs;

use super::config_loader::ConfigLoader;
use super::data_scan::{DataScan, SCAN_REPORT_DELAY, scan_in_progress_error};
use super::event_loop::WorkerEventLoop;
use super::status_publisher::StatusPublisher;
use super::{data_mark, state_file};
use crate::pg::bgworker::{self, export_worker_main};
use crate::pg::{clock, latch, recovery};
use crate::shared::data_scan::DatabaseScanRequest;
use crate::shared::state::{SharedState, attach_shared_state};
use crate::shared::status::WorkerStatus;

/// No signal announces a promotion, a corrected clock or a deleted state file.
const START_RETRY_INTERVAL: DurationMs = DurationMs::from_secs(1);

export_worker_main!(snowflake_worker_main, run_worker);

fn run_worker() {
    let shared = attach_shared_state();
    // A call launches another worker if the first is slow to start.
    if !shared.worker.try_attach_current_process() {
        return;
    }
    bgworker::register_exit_callback(|| {
        let shared = attach_shared_state();
        shared.status.store(&WorkerStatus::default());
        shared.worker.clear_pid();
    });
    bgworker::connect_without_database();

    let mut publisher = StatusPublisher::new(shared);
    let mut loader = ConfigLoader::new(shared);
    publisher.set_settings_error(loader.get_reload_error());
    while !bgworker::is_shutdown_requested() {
        let confirmation = shared.confirmation_requests.get_pending_request();
        if loader.process_reload_request() {
            publisher.set_settings_error(loader.get_reload_error());
        }
        let config = loader.get_config();
        let mode = config.as_ref().ok().map(Config::get_mode);
        let is_confirmed = confirmation.is_some();
        match config
            .and_then(|config| start_event_loop(shared, config, is_confirmed, &mut publisher))
        {
            // The event loop completes the confirmation. It ends at a shutdown, and at a reload that
            // needs another lease.
            Ok(Some(event_loop)) => event_loop.run(&mut publisher, &mut loader),
            Ok(None) => {}
            Err(error) => {
                publish_start_error(&mut publisher, error, mode);
                if let Some(request) = confirmation {
                    shared.confirmation_requests.complete_request(request);
                }
                latch::wait_for_event(Some(START_RETRY_INTERVAL), None);
            }
        }
    }
}

/// Returns `None` if a shutdown is requested meanwhile.
fn start_event_loop(
    shared: &'static SharedState,
    config: Config,
    is_confirmed: bool,
    publisher: &mut StatusPublisher,
) -> Result<Option<WorkerEventLoop>> {
    let mut input = StartupInput {
        stored_state: state_file::load_state(),
        // Read before the data mark, which a standby's last WAL records can change.
        role: recovery::get_server_role(),
        data_mark: None,
        is_confirmed,
        draw_random: || getrandom::u64().expect("the kernel provides random numbers"),
    };
    if let Some(slot) = config.get_fixed_slot() {
        input.data_mark = data_mark::load_data_mark()?;
        if needs_data_scan(&config, &input) {
            let request = DatabaseScanRequest {
                layout_code: config.layout.to_code(),
                slot,
            };
            let Some(scan) = run_data_scan(shared, request, publisher)? else {
                return Ok(None);
            };
            input.data_mark = scan.high_water_mark.map(|high_water_mark| DataMark {
                slot,
                high_water_mark,
                origin: FileOrigin::Unknown,
            });
        }
    }
    WorkerEventLoop::new(shared, config, input).map(Some)
}

/// Returns the finished scan, or `None` if a shutdown is requested.
fn run_data_scan(
    shared: &'static SharedState,
    request: DatabaseScanRequest,
    publisher: &mut StatusPublisher,
) -> Result<Option<DataScan>> {
    let started_at = clock::read_monotonic_clock();
    let mut scan = DataScan::start(shared, request)?;
    while !scan.poll_completion()? {
        if bgworker::is_shutdown_requested() {
            return Ok(None);
        }
        let elapsed = clock::read_monotonic_clock() - started_at;
        if elapsed >= SCAN_REPORT_DELAY {
            publish_start_error(publisher, scan_in_progress_error(), Some(Mode::Fixed));
        }
        // The postmaster notifies this process when a scan exits.
        latch::wait_for_event(Some(SCAN_REPORT_DELAY), None);
    }
    Ok(Some(scan))
}

fn publish_start_error(publisher: &mut StatusPublisher, error: Error, mode: Option<Mode>) {
    publisher.publish_status(
        LeaseStatus {
            error: Some(error),
            ..LeaseStatus::default()
        },
        mode,
    );
}
