//! A server's layout as one integer, which a PostgreSQL sequence can hold. Dumps contain these
//! integers, so the encoding never changes.

use super::definition::{LayoutDefinition, MAX_SEQUENCE_BITS, MAX_SLOT_FIELD_BITS};
use super::epoch::check_range;
use super::fields::Layout;

/// The low bits contain the four widths as a mixed-radix number. The other 45 contain the epoch.
const WIDTHS_BITS: u32 = 19;
const SLOT_FIELD_RADIX: u64 = MAX_SLOT_FIELD_BITS as u64 + 1;
const SEQUENCE_RADIX: u64 = MAX_SEQUENCE_BITS as u64;

/// Makes every integer from 0 to 2^59 invalid, so a sequence that a tool has reset is no layout.
const EPOCH_OFFSET: i64 = 1 << 40;

impl Layout {
    /// The layout must be one with which a server can generate IDs.
    pub fn to_code(&self) -> i64 {
        let definition = &self.definition;
        let mut widths = u64::from(definition.time_bits);
        widths = widths * SLOT_FIELD_RADIX + u64::from(definition.datacenter_bits);
        widths = widths * SLOT_FIELD_RADIX + u64::from(definition.worker_bits);
        widths = widths * SEQUENCE_RADIX + u64::from(definition.sequence_bits - 1);
        ((definition.epoch.0 + EPOCH_OFFSET) << WIDTHS_BITS) | widths as i64
    }

    /// Returns `None` if no layout has this code.
    pub fn from_code(code: i64) -> Option<Self> {
        let epoch_ms = (code as u64 >> WIDTHS_BITS) as i64 - EPOCH_OFFSET;
        let mut widths = code as u64 % (1 << WIDTHS_BITS);
        let mut take_digit = |radix: u64| {
            let digit = widths % radix;
            widths /= radix;
            digit as u8
        };
        let sequence_bits = take_digit(SEQUENCE_RADIX) + 1;
        let worker_bits = take_digit(SLOT_FIELD_RADIX);
        let datacenter_bits = take_digit(SLOT_FIELD_RADIX);
        let time_bits = widths as u8;

        let widths = [time_bits, datacenter_bits, worker_bits, sequence_bits];
        let definition = LayoutDefinition::new(epoch_ms, widths);
        let is_valid = time_bits > 0
            && check_range(definition.epoch).is_ok()
            && definition.check_generation().is_ok();
        is_valid.then(|| Self::new(definition))
    }
}
