//! The text form of an ID: 11 digits of base 62, whose byte order is the order of the IDs.

use crate::error::{Error, ErrorKind, Result, quote_for_message};
use crate::layout::{Id, Layout};

pub const TEXT_LENGTH: usize = 11;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const INVALID_DIGIT: u8 = 0xFF;
const DIGIT_VALUES: [u8; 256] = {
    let mut values = [INVALID_DIGIT; 256];
    let mut value = 0;
    while value < DIGITS.len() {
        values[DIGITS[value] as usize] = value as u8;
        value += 1;
    }
    values
};

/// Five digits fit in 32 bits. Converting two such groups side by side halves the number of
/// instructions that depend on each other.
const GROUP_LENGTH: usize = 5;
const GROUP_BASE: u64 = 62u64.pow(GROUP_LENGTH as u32);

#[inline]
pub fn encode_id(id: Id) -> Result<[u8; TEXT_LENGTH]> {
    // The default layout accepts every bigint that is not negative.
    Layout::DEFAULT.decode_id(id)?;
    let bits = id.0 as u64;
    let mut high_group = (bits / GROUP_BASE % GROUP_BASE) as u32;
    let mut low_group = (bits % GROUP_BASE) as u32;
    let first_digit = DIGITS[(bits / (GROUP_BASE * GROUP_BASE)) as usize];
    let mut text = [first_digit; TEXT_LENGTH];
    for index in (1..=GROUP_LENGTH).rev() {
        text[index] = DIGITS[(high_group % 62) as usize];
        text[index + GROUP_LENGTH] = DIGITS[(low_group % 62) as usize];
        high_group /= 62;
        low_group /= 62;
    }
    Ok(text)
}

#[inline]
pub fn decode_id(text: &[u8]) -> Result<Id> {
    let Ok(digits) = <&[u8; TEXT_LENGTH]>::try_from(text) else {
        return Err(invalid_text_error(text, "is not 11 characters long"));
    };
    let get_value = |index: usize| u64::from(DIGIT_VALUES[usize::from(digits[index])]);
    let mut high_group = get_value(0);
    let mut low_group = 0;
    // Valid digits are below 64, so the union of their bits is never INVALID_DIGIT.
    let mut bit_union = get_value(0);
    for index in 1..=GROUP_LENGTH {
        high_group = high_group * 62 + get_value(index);
        low_group = low_group * 62 + get_value(index + GROUP_LENGTH);
        bit_union |= get_value(index) | get_value(index + GROUP_LENGTH);
    }
    if bit_union == u64::from(INVALID_DIGIT) {
        return Err(invalid_text_error(
            text,
            "has a character other than 0-9, A-Z and a-z",
        ));
    }
    let value = u128::from(high_group) * u128::from(GROUP_BASE) + u128::from(low_group);
    match i64::try_from(value) {
        Ok(value) => Ok(Id(value)),
        Err(_) => Err(invalid_text_error(
            text,
            "is above the maximum ID, \"AzL8n0Y58m7\"",
        )),
    }
}

/// The error for a text that is too long to be read.
pub fn text_too_long_error(byte_count: usize) -> Error {
    build_error(format!(
        "The text has {byte_count} bytes instead of {TEXT_LENGTH} characters."
    ))
}

#[cold]
fn invalid_text_error(text: &[u8], reason: &str) -> Error {
    const MAX_QUOTED_BYTES: usize = 1000;
    let prefix = String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED_BYTES)]);
    build_error(format!("{} {reason}.", quote_for_message(&prefix)))
}

fn build_error(detail: String) -> Error {
    Error::new(
        ErrorKind::InvalidText,
        detail,
        "Pass the result of snowflake_to_text() unchanged. Cast a decimal ID to bigint instead.",
    )
}
