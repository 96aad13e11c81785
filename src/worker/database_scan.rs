//! Runs in a short-lived process, and finds the newest ID of this server's slot in one database.

use std::ops::ControlFlow;

use pgrx::pg_sys::Oid;
use pgrx::spi::{Spi, SpiResult};
use snowflake_core::layout::{Id, Layout, WorkerSlot};
use snowflake_core::time::{DurationMs, UnixMs};

use crate::pg::clock;
use crate::pg::database_task::export_database_task;
use crate::pg::table_scan::{BigintColumn, list_databases, scan_bigint_column};
use crate::shared::data_scan::DatabaseScanResult;
use crate::shared::state::attach_shared_state;

/// Values of a former serial column decode to times before this distance from the epoch.
const SERIAL_VALUE_RANGE: DurationMs = DurationMs::from_hours(24);

export_database_task!(snowflake_scan_main, scan_database);

fn scan_database(database: Option<Oid>) {
    let shared = attach_shared_state();
    let database = database.map(Oid::to_u32);
    let mut high_water_mark = None;
    if database.is_some() {
        let request = shared
            .scan_request
            .load()
            .expect("the worker has stored a request");
        let layout = Layout::from_code(request.layout_code).expect("the code is that of a layout");
        for column in list_id_columns().expect("the catalog query is valid") {
            high_water_mark =
                high_water_mark.max(find_high_water_mark(&column, &layout, request.slot));
        }
    }
    let databases = list_databases().into_iter().map(Oid::to_u32);
    let next_database = databases.filter(|other| Some(*other) > database).min();
    let result = DatabaseScanResult {
        database,
        high_water_mark,
        next_database,
    };
    shared.scan_result.store(&Some(result));
}

fn list_id_columns() -> SpiResult<Vec<BigintColumn>> {
    Spi::connect(|client| {
        let mut columns = Vec::new();
        for row in client.select(include_str!("id_columns.sql"), None, &[])? {
            if let (Some(table), Some(number)) = (row.get(1)?, row.get(2)?) {
                columns.push(BigintColumn {
                    table,
                    number,
                    index: row.get(3)?,
                });
            }
        }
        Ok(columns)
    })
}

/// With an index, this reads one row and the rows that are ahead of the clock.
fn find_high_water_mark(
    column: &BigintColumn,
    layout: &Layout,
    slot: WorkerSlot,
) -> Option<UnixMs> {
    let mut high_water_mark = None;
    scan_bigint_column(
        column,
        layout.get_min_id(layout.epoch() + SERIAL_VALUE_RANGE).0,
        |_| {
            high_water_mark = Some(layout.epoch());
            ControlFlow::Break(())
        },
    );
    scan_bigint_column(
        column,
        layout.get_min_id(clock::read_clocks().wall).0,
        |value| {
            if let Ok(fields) = layout.decode_id(Id(value))
                && fields.slot == slot
            {
                high_water_mark = high_water_mark.max(Some(fields.time + DurationMs::MILLISECOND));
            }
            ControlFlow::Continue(())
        },
    );
    high_water_mark
}
