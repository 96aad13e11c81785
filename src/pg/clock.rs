//! The clocks of the host, and PostgreSQL's timestamps.

use nix::libc;
use pgrx::pg_sys::{self, TimestampTz};
use snowflake_core::generator::StatementStart;
use snowflake_core::time::{ClockReading, DurationMs, MonotonicMs, UnixMs};

const POSTGRES_EPOCH: UnixMs = UnixMs(946_684_800_000);

unsafe extern "C" {
    // It only reads a variable, so it does not need the guard that `pg_sys` adds.
    safe fn GetCurrentStatementStartTimestamp() -> TimestampTz;
}

/// A `timestamptz`: microseconds since the year 2000.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timestamp(pub TimestampTz);

impl Timestamp {
    #[inline(always)]
    pub fn from_unix_ms(time: UnixMs) -> Self {
        Self((time - POSTGRES_EPOCH).as_millis() * 1000)
    }

    /// The millisecond that contains the timestamp. The infinities are outside every layout.
    #[inline(always)]
    pub fn to_unix_ms_floor(self) -> UnixMs {
        POSTGRES_EPOCH + DurationMs::from_millis(self.0.div_euclid(1000))
    }

    /// The first millisecond that starts at or after the timestamp.
    #[inline]
    pub fn to_unix_ms_ceil(self) -> UnixMs {
        Self(self.0.saturating_add(999)).to_unix_ms_floor()
    }
}

pub fn read_clocks() -> ClockReading {
    ClockReading {
        wall: UnixMs(read_clock_ms(libc::CLOCK_REALTIME)),
        monotonic: read_monotonic_clock(),
    }
}

pub fn read_monotonic_clock() -> MonotonicMs {
    MonotonicMs(read_clock_ms(libc::CLOCK_MONOTONIC))
}

/// Lags by up to one kernel tick, and costs a fraction of the precise clock.
#[inline(always)]
pub fn read_coarse_clock() -> UnixMs {
    UnixMs(read_clock_ms(libc::CLOCK_REALTIME_COARSE))
}

#[inline(always)]
pub fn get_statement_start() -> StatementStart {
    to_statement_start(GetCurrentStatementStartTimestamp())
}

/// The start of the statement as `pg_stat_activity` has it, which needs no function call. `None`
/// if `track_activities` is off, and in a fast-path call, which does not update it.
#[inline(always)]
pub fn get_reported_statement_start() -> Option<StatementStart> {
    // SAFETY: a process that runs SQL has an entry, and only that process writes it.
    let (state, started_at) = unsafe {
        let entry = pg_sys::MyBEEntry;
        ((*entry).st_state, (*entry).st_activity_start_timestamp)
    };
    (state == pg_sys::BackendState::STATE_RUNNING).then(|| to_statement_start(started_at))
}

#[inline(always)]
fn to_statement_start(timestamp: TimestampTz) -> StatementStart {
    StatementStart(timestamp + POSTGRES_EPOCH.0 * 1000)
}

/// nix's wrapper is not inlined, which measurably slows `snowflake_next()`.
#[inline(always)]
fn read_clock_ms(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable. The call cannot fail, because Linux supports these clocks.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec * 1000 + i64::from(time.tv_nsec as u32 / 1_000_000)
}
