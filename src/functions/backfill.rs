//! `snowflake_backfill`, which gives existing rows IDs with the times of their creation.

use snowflake_core::error::{Error, ErrorKind, Result};
use snowflake_core::layout::{Id, Layout, UncheckedFields};
use snowflake_core::time::UnixMs;

use crate::backend::layout_cache::get_server_layout;
use crate::pg::clock::Timestamp;
use crate::pg::ereport::OrRaise;
use crate::pg::fmgr::sql_functions;
use crate::pg::window::WindowFunction;

/// The previous row of the window.
#[derive(Clone, Copy)]
struct BackfillPosition {
    created_at: UnixMs,
    /// The time in its ID, which is later than `created_at` after an overflow.
    time: UnixMs,
    /// Its index among the IDs of that time.
    index: i64,
}

sql_functions! {
    #[symbol = "snowflake_backfill"]
    fn backfill(
        _created_at: Option<Timestamp>,
        _datacenter_id: Option<i32>,
    ) -> WindowFunction<BackfillPosition, Timestamp, i32> {
        WindowFunction(|previous, created_at, datacenter_id| {
            let layout = get_server_layout();
            let position = advance_position(layout, *previous, created_at.to_unix_ms_floor()).or_raise();
            *previous = Some(position);
            encode_position(layout, position, datacenter_id).or_raise().0
        })
    }
}

fn advance_position(
    layout: &Layout,
    previous: Option<BackfillPosition>,
    created_at: UnixMs,
) -> Result<BackfillPosition> {
    let mut position = BackfillPosition {
        created_at,
        time: created_at.max(layout.epoch()),
        index: 0,
    };
    let Some(previous) = previous else {
        return Ok(position);
    };
    if created_at < previous.created_at {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "snowflake_backfill got a created_at that is earlier than that of the previous row.",
            "Order the window by the same time: OVER (ORDER BY created_at).",
        ));
    }
    if layout.get_min_id(position.time) > layout.get_min_id(previous.time)
        || !layout.contains_time(position.time)
    {
        return Ok(position);
    }
    if previous.index + 1 < i64::from(layout.worker_count()) * get_sequence_count(layout) {
        position.time = previous.time;
        position.index = previous.index + 1;
    } else {
        position.time = layout
            .decode_id(Id(layout.get_max_id(previous.time).0.wrapping_add(1)))?
            .time;
    }
    Ok(position)
}

fn get_sequence_count(layout: &Layout) -> i64 {
    1 << layout.sequence_bits()
}

fn encode_position(layout: &Layout, position: BackfillPosition, datacenter_id: i32) -> Result<Id> {
    layout.encode_id(UncheckedFields {
        time: position.time,
        datacenter_id: datacenter_id.into(),
        worker_id: position.index / get_sequence_count(layout),
        sequence: position.index % get_sequence_count(layout),
    })
}
