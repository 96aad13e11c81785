//! A layout as users write it, and its canonical text.

use std::fmt;

use strum::{Display, EnumString};

use crate::time::{DurationMs, UnixMs};

/// A field after the time, which is always the most significant field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Field {
    Datacenter,
    Worker,
    Sequence,
}

pub(super) const STANDARD_ORDER: [Field; 3] = [Field::Datacenter, Field::Worker, Field::Sequence];

/// The limits of a layout with which a server generates IDs.
pub(super) const MAX_TIME_BITS: u8 = 47;
pub(super) const MAX_SLOT_FIELD_BITS: u8 = 16;
pub(super) const MAX_SEQUENCE_BITS: u8 = 30;

/// Packed, so that the rest of a `Layout` can use what would be padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed)]
pub(super) struct LayoutDefinition {
    pub epoch: UnixMs,
    pub unit_ms: u32,
    pub time_bits: u8,
    pub datacenter_bits: u8,
    pub worker_bits: u8,
    pub sequence_bits: u8,
    /// The most significant field comes first.
    pub order: [Field; 3],
}

impl LayoutDefinition {
    /// `widths` are those of the time, the datacenter id, the worker id and the sequence.
    pub const fn new(epoch_ms: i64, widths: [u8; 4]) -> Self {
        let [time_bits, datacenter_bits, worker_bits, sequence_bits] = widths;
        Self {
            epoch: UnixMs(epoch_ms),
            unit_ms: 1,
            time_bits,
            datacenter_bits,
            worker_bits,
            sequence_bits,
            order: STANDARD_ORDER,
        }
    }

    pub const fn get_width(&self, field: Field) -> u8 {
        match field {
            Field::Datacenter => self.datacenter_bits,
            Field::Worker => self.worker_bits,
            Field::Sequence => self.sequence_bits,
        }
    }

    pub const fn get_total_bits(&self) -> u8 {
        self.time_bits + self.datacenter_bits + self.worker_bits + self.sequence_bits
    }

    /// The number of bits that are less significant than `field`.
    pub const fn get_shift(&self, field: Field) -> u8 {
        let [_, middle, last] = self.order;
        if field as u8 == last as u8 {
            0
        } else if field as u8 == middle as u8 {
            self.get_width(last)
        } else {
            self.get_width(middle) + self.get_width(last)
        }
    }

    /// Gives equivalent definitions the same order: that of a field with no bits has no effect.
    pub fn normalize_order(&mut self) {
        let has_bits = |field: &Field| self.get_width(*field) > 0;
        let fields = self.order.into_iter().filter(has_bits);
        if fields.eq(STANDARD_ORDER.into_iter().filter(has_bits)) {
            self.order = STANDARD_ORDER;
        }
    }

    /// Returns the reason if a server cannot generate IDs with this layout.
    pub fn check_generation(&self) -> Result<(), String> {
        let total_bits = self.get_total_bits();
        if self.unit_ms != 1 {
            let unit = DurationMs::from_millis(self.unit_ms.into());
            Err(format!("the time unit is {unit} instead of 1ms"))
        } else if self.order != STANDARD_ORDER {
            Err("the order of the fields is not datacenter, worker, sequence".into())
        } else if total_bits > 63 {
            Err(format!(
                "the fields have {total_bits} bits, and a positive bigint has 63 (time={} gives \
                 the same IDs)",
                self.time_bits - 1
            ))
        } else if self.time_bits > MAX_TIME_BITS {
            Err(format!("time has more than {MAX_TIME_BITS} bits"))
        } else if self.datacenter_bits.max(self.worker_bits) > MAX_SLOT_FIELD_BITS {
            Err(format!(
                "datacenter or worker has more than {MAX_SLOT_FIELD_BITS} bits"
            ))
        } else {
            super::epoch::check_unambiguous(self.epoch)
        }
    }
}

/// State files, stores and databases contain this text, so it never changes for a released layout.
impl fmt::Display for LayoutDefinition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "epoch={},time={},datacenter={},worker={},sequence={}",
            { self.epoch }.0,
            self.time_bits,
            self.datacenter_bits,
            self.worker_bits,
            self.sequence_bits
        )?;
        if self.unit_ms != 1 {
            write!(formatter, ",unit={}ms", { self.unit_ms })?;
        }
        if self.order != STANDARD_ORDER {
            let [first, middle, last] = self.order;
            write!(formatter, ",order={first}/{middle}/{last}")?;
        }
        Ok(())
    }
}
