//! Instants on the wall clock and on the monotonic clock, and the durations between them.

use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A signed duration in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DurationMs(i64);

/// Wall-clock time in milliseconds since 1970. It can step in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct UnixMs(pub i64);

/// Milliseconds since the host booted. It never steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MonotonicMs(pub i64);

/// One reading of both clocks.
#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub wall: UnixMs,
    pub monotonic: MonotonicMs,
}

impl DurationMs {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self(1);

    #[inline]
    pub const fn from_millis(milliseconds: i64) -> Self {
        Self(milliseconds)
    }

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn from_mins(minutes: i64) -> Self {
        Self::from_secs(minutes * 60)
    }

    pub const fn from_hours(hours: i64) -> Self {
        Self::from_mins(hours * 60)
    }

    #[inline]
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    pub const fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// A negative duration becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0.max(0) as u64)
    }
}

impl ClockReading {
    /// The monotonic time at which the wall clock reaches `time`, unless it steps before that.
    pub fn to_monotonic(self, time: UnixMs) -> MonotonicMs {
        self.monotonic + (time - self.wall)
    }
}

macro_rules! impl_time_arithmetic {
    ($($type:ty),+) => {$(
        impl Add<DurationMs> for $type {
            type Output = Self;
            #[inline]
            fn add(self, duration: DurationMs) -> Self {
                Self(self.0 + duration.0)
            }
        }

        impl AddAssign<DurationMs> for $type {
            #[inline]
            fn add_assign(&mut self, duration: DurationMs) {
                self.0 += duration.0;
            }
        }

        impl Sub<DurationMs> for $type {
            type Output = Self;
            #[inline]
            fn sub(self, duration: DurationMs) -> Self {
                Self(self.0 - duration.0)
            }
        }
    )+};
}
impl_time_arithmetic!(DurationMs, UnixMs, MonotonicMs);

impl Sub for UnixMs {
    type Output = DurationMs;
    #[inline]
    fn sub(self, earlier: Self) -> DurationMs {
        DurationMs(self.0 - earlier.0)
    }
}

impl Sub for MonotonicMs {
    type Output = DurationMs;
    #[inline]
    fn sub(self, earlier: Self) -> DurationMs {
        DurationMs(self.0 - earlier.0)
    }
}

impl Neg for DurationMs {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Mul<i64> for DurationMs {
    type Output = Self;
    #[inline]
    fn mul(self, factor: i64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<i64> for DurationMs {
    type Output = Self;
    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}

impl fmt::Display for DurationMs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#}", jiff::SignedDuration::from_millis(self.0))
    }
}

impl fmt::Display for UnixMs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(time) => write!(formatter, "{time:.3}"),
            Err(_) => write!(formatter, "{} ms after 1970", self.0),
        }
    }
}

impl FromStr for UnixMs {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        Ok(Self(text.parse::<jiff::Timestamp>()?.as_millisecond()))
    }
}
