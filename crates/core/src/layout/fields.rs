//! Converts between an ID and its fields.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::definition::{Field, LayoutDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::time::{DurationMs, UnixMs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub i64);

/// A datacenter id and a worker id. For each time, at most one server generates IDs with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerSlot {
    pub datacenter_id: u32,
    pub worker_id: u32,
}

impl fmt::Display for WorkerSlot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "worker id {} of datacenter {}",
            self.worker_id, self.datacenter_id
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdFields {
    pub time: UnixMs,
    pub slot: WorkerSlot,
    pub sequence: u32,
}

/// The fields of an ID as a user passes them, before they are checked against a layout.
#[derive(Clone, Copy, Debug)]
pub struct UncheckedFields {
    pub time: UnixMs,
    pub datacenter_id: i64,
    pub worker_id: i64,
    pub sequence: i64,
}

/// A valid layout. One that `FromStr` returns counts milliseconds and has the sequence in its lowest
/// bits, which the generator requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Layout {
    pub(super) definition: LayoutDefinition,
    /// The width of the time field without the sign bit, which a layout of 64 bits includes.
    usable_time_bits: u8,
    time_shift: u8,
    datacenter_shift: u8,
    worker_shift: u8,
    sequence_shift: u8,
}

impl Layout {
    pub const DEFAULT: Self = Self::new(LayoutDefinition::new(1_636_560_000_000, [41, 5, 5, 12]));

    pub(super) const fn new(definition: LayoutDefinition) -> Self {
        let total_bits = definition.get_total_bits();
        Self {
            definition,
            usable_time_bits: definition.time_bits - total_bits.saturating_sub(63),
            time_shift: total_bits - definition.time_bits,
            datacenter_shift: definition.get_shift(Field::Datacenter),
            worker_shift: definition.get_shift(Field::Worker),
            sequence_shift: definition.get_shift(Field::Sequence),
        }
    }

    #[inline]
    pub fn epoch(&self) -> UnixMs {
        self.definition.epoch
    }

    /// The first millisecond that does not fit in the time field.
    #[inline]
    pub fn end_time(&self) -> UnixMs {
        self.to_time(1 << self.usable_time_bits)
    }

    #[inline]
    pub fn contains_time(&self, time: UnixMs) -> bool {
        (self.epoch()..self.end_time()).contains(&time)
    }

    #[inline]
    pub fn clamp_time(&self, time: UnixMs) -> UnixMs {
        time.max(self.epoch()).min(self.end_time())
    }

    pub fn datacenter_count(&self) -> u32 {
        1 << self.definition.datacenter_bits
    }

    pub fn worker_count(&self) -> u32 {
        1 << self.definition.worker_bits
    }

    #[inline]
    pub fn sequence_bits(&self) -> u32 {
        self.definition.sequence_bits.into()
    }

    #[inline]
    pub(crate) fn time_shift(&self) -> u32 {
        self.time_shift.into()
    }

    /// The datacenter id and the worker id, at their positions in an ID.
    #[inline]
    pub(crate) fn encode_slot(&self, slot: WorkerSlot) -> u64 {
        (u64::from(slot.datacenter_id) << self.datacenter_shift)
            | (u64::from(slot.worker_id) << self.worker_shift)
    }

    #[inline]
    pub fn decode_id(&self, id: Id) -> Result<IdFields> {
        let bits = id.0 as u64;
        let time_field = bits >> self.time_shift;
        if (time_field >> self.usable_time_bits) != 0 {
            return Err(self.id_out_of_range_error(id));
        }
        let extract_field = |shift: u8, width: u8| ((bits >> shift) & ((1 << width) - 1)) as u32;
        let definition = &self.definition;
        Ok(IdFields {
            time: self.to_time(time_field as i64),
            slot: WorkerSlot {
                datacenter_id: extract_field(self.datacenter_shift, definition.datacenter_bits),
                worker_id: extract_field(self.worker_shift, definition.worker_bits),
            },
            sequence: extract_field(self.sequence_shift, definition.sequence_bits),
        })
    }

    #[inline]
    pub fn encode_id(&self, fields: UncheckedFields) -> Result<Id> {
        if !self.contains_time(fields.time) {
            return Err(self.time_out_of_range_error());
        }
        let definition = &self.definition;
        let slot = WorkerSlot {
            datacenter_id: check_field(
                "datacenter_id",
                fields.datacenter_id,
                definition.datacenter_bits,
            )?,
            worker_id: check_field("worker_id", fields.worker_id, definition.worker_bits)?,
        };
        let sequence = check_field("sequence", fields.sequence, definition.sequence_bits)?;
        let time_bits = self.count_units(fields.time - self.epoch()) << self.time_shift;
        let sequence_bits = u64::from(sequence) << self.sequence_shift;
        Ok(Id(
            (time_bits | self.encode_slot(slot) | sequence_bits) as i64
        ))
    }

    /// The minimum ID of the time unit that contains `time`, clamped to the layout's range of IDs.
    #[inline]
    pub fn get_min_id(&self, time: UnixMs) -> Id {
        let unit_count = self.count_units(self.clamp_time(time) - self.epoch());
        Id((unit_count << self.time_shift).min(self.max_valid_id() as u64) as i64)
    }

    /// The maximum ID of the time unit that contains `time`, clamped to the layout's range of IDs.
    #[inline]
    pub fn get_max_id(&self, time: UnixMs) -> Id {
        let next_time = time.min(self.end_time()) + DurationMs::MILLISECOND;
        Id(self.get_last_id_before(next_time).max(0))
    }

    /// The maximum ID whose time is before `time`, or -1 if there is none. Unlike the clamped
    /// bounds, this bound is exact for every time.
    #[inline]
    pub fn get_last_id_before(&self, time: UnixMs) -> i64 {
        let rounding = DurationMs::from_millis(i64::from(self.definition.unit_ms) - 1);
        let unit_count = self.count_units(self.clamp_time(time) - self.epoch() + rounding);
        (unit_count << self.time_shift).wrapping_sub(1) as i64
    }

    #[inline]
    fn max_valid_id(&self) -> i64 {
        ((1u64 << (self.usable_time_bits + self.time_shift)) - 1) as i64
    }

    #[inline]
    fn to_time(self, unit_count: i64) -> UnixMs {
        self.epoch() + DurationMs::from_millis(unit_count * i64::from(self.definition.unit_ms))
    }

    /// The number of whole time units in `elapsed`, which is not negative.
    #[inline]
    fn count_units(&self, elapsed: DurationMs) -> u64 {
        let elapsed_ms = elapsed.as_millis() as u64;
        // The division would cost more than the rest of a call.
        if self.definition.unit_ms > 1 {
            std::hint::cold_path();
            return elapsed_ms / u64::from(self.definition.unit_ms);
        }
        elapsed_ms
    }

    /// Fails unless `stored`, the layout recorded in `source_name`, equals this layout.
    pub fn check_matches(&self, stored: &Self, source_name: &str) -> Result<()> {
        if self == stored {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::LayoutMismatch,
            format!("snowflake.layout is \"{self}\", but {source_name} has \"{stored}\"."),
            format!(
                "Set snowflake.layout = '{stored}' and reload. To change the layout on purpose, \
                 see \"Changing the layout\" in docs/operations.md."
            ),
        ))
    }

    /// Fails if the layout cannot represent `time`, which is the time of the next ID.
    pub fn check_clock(&self, time: UnixMs) -> Result<()> {
        if self.contains_time(time) {
            Ok(())
        } else {
            Err(self.clock_out_of_range_error(time))
        }
    }

    pub fn clock_out_of_range_error(&self, time: UnixMs) -> Error {
        Error::new(
            ErrorKind::ClockOutOfRange,
            format!(
                "The time of the next ID, {time}, is not {}.",
                self.format_time_range()
            ),
            "Correct the clock. If the clock is correct, set snowflake.layout to a layout whose \
             range contains the current time.",
        )
    }

    #[cold]
    fn id_out_of_range_error(&self, id: Id) -> Error {
        Error::new(
            ErrorKind::InvalidId,
            format!("{} is not between 0 and {}.", id.0, self.max_valid_id()),
            "Snowflake IDs are never negative. For an ID of another layout, pass that layout.",
        )
    }

    #[cold]
    fn time_out_of_range_error(&self) -> Error {
        Error::new(
            ErrorKind::FieldOutOfRange,
            format!("created_at is not {}.", self.format_time_range()),
            "Pass a time in that range, or a layout with another epoch.",
        )
    }

    fn format_time_range(&self) -> String {
        format!(
            "between {} and {}",
            self.epoch(),
            self.end_time() - DurationMs::MILLISECOND
        )
    }
}

#[inline]
fn check_field(name: &str, value: i64, width: u8) -> Result<u32> {
    match u32::try_from(value) {
        Ok(value) if (value >> width) == 0 => Ok(value),
        _ => Err(field_overflow_error(name, value, width)),
    }
}

#[cold]
fn field_overflow_error(name: &str, value: i64, width: u8) -> Error {
    Error::new(
        ErrorKind::FieldOutOfRange,
        format!("{name} is {value}, and its field in the layout has {width} bits."),
        format!("Pass a value from 0 to {}.", (1u32 << width) - 1),
    )
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.definition.fmt(formatter)
    }
}
