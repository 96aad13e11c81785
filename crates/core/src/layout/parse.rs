//! Parses a layout as users write it: a preset, `key=value` pairs, or a preset and then pairs.

use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::SignedDuration;

use super::definition::{Field, LayoutDefinition, MAX_SEQUENCE_BITS, STANDARD_ORDER};
use super::epoch::{check_range, parse_epoch};
use super::fields::Layout;
use crate::error::{Error, ErrorKind, Result, quote_for_message};
use crate::time::UnixMs;

#[rustfmt::skip]
const PRESETS: [(&str, LayoutDefinition); 10] = [
    ("default", Layout::DEFAULT.definition),
    ("twitter", LayoutDefinition::new(1_288_834_974_657, [41, 5, 5, 12])),
    ("discord", LayoutDefinition::new(1_420_070_400_000, [41, 5, 5, 12])),
    ("pgedge", LayoutDefinition::new(1_672_531_200_000, [41, 0, 10, 12])),
    ("js53", LayoutDefinition::new(1_767_225_600_000, [40, 1, 4, 8])),
    ("instagram", LayoutDefinition::new(1_314_220_021_721, [41, 0, 13, 10])),
    ("mastodon", LayoutDefinition::new(0, [48, 0, 0, 16])),
    ("tsid", LayoutDefinition::new(1_577_836_800_000, [42, 0, 10, 12])),
    ("sonyflake", LayoutDefinition {
        unit_ms: 10,
        order: [Field::Datacenter, Field::Sequence, Field::Worker],
        ..LayoutDefinition::new(1_409_529_600_000, [39, 0, 16, 8])
    }),
    ("baidu", LayoutDefinition {
        unit_ms: 1000,
        ..LayoutDefinition::new(1_474_300_800_000, [29, 0, 21, 13])
    }),
];

/// About 143,000 years, so that every time of a layout is a valid `timestamptz`.
const MAX_TIME_RANGE_MS: u128 = 1 << 52;

/// Accepts only a layout with which a server can generate IDs.
impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let layout = Self::parse_for_decoding(text)?;
        layout.definition.check_generation().map_err(|reason| {
            Error::new(
                ErrorKind::InvalidLayout,
                format!(
                    "Layout {} is for decoding only: {reason}.",
                    quote_for_message(text)
                ),
                "Pass it as the layout argument of a function, and choose another layout for \
                 snowflake.layout.",
            )
        })?;
        Ok(layout)
    }
}

impl Layout {
    pub const MAX_TEXT_LENGTH: usize = 1000;

    /// Also accepts the layouts of other systems with which a server cannot generate IDs.
    pub fn parse_for_decoding(text: &str) -> Result<Self> {
        if text.len() > Self::MAX_TEXT_LENGTH {
            return Err(Self::text_too_long_error(text.len()));
        }
        match parse_definition(&text.to_ascii_lowercase()) {
            Ok(definition) => Ok(Self::new(definition)),
            Err(reason) => Err(invalid_layout_error(format!(
                "In layout {}, {reason}.",
                quote_for_message(text)
            ))),
        }
    }

    pub fn text_too_long_error(byte_count: usize) -> Error {
        invalid_layout_error(format!(
            "The layout has {byte_count} bytes, which is longer than the limit of {}.",
            Self::MAX_TEXT_LENGTH
        ))
    }
}

fn invalid_layout_error(detail: String) -> Error {
    Error::new(
        ErrorKind::InvalidLayout,
        detail,
        format!(
            "Name a preset ({}), or change some keys of \"{}\". The other keys are unit and order.",
            PRESETS.map(|(name, _)| name).join(", "),
            Layout::DEFAULT
        ),
    )
}

fn parse_definition(text: &str) -> Result<LayoutDefinition, String> {
    let items = split_items(text);
    let Some(first_item) = items.first() else {
        return Err("there is no preset and no key".into());
    };
    let (mut definition, pairs) = match find_preset(first_item) {
        Some(preset) => (preset, &items[1..]),
        None => (Layout::DEFAULT.definition, &items[..]),
    };

    let mut values: Vec<(&str, &str)> = Vec::new();
    for item in pairs {
        let Some((key, value)) = item.split_once('=') else {
            let reason = match find_preset(item) {
                Some(_) => "is a preset, which must be the first item",
                None => "is neither a preset nor key=value",
            };
            return Err(format!("{} {reason}", quote_for_message(item)));
        };
        let key = key.trim();
        if values.iter().any(|(seen_key, _)| *seen_key == key) {
            return Err(format!("{} is given twice", quote_for_message(key)));
        }
        values.push((key, value.trim()));
    }
    // The order depends on the widths.
    values.sort_by_key(|(key, _)| *key == "order");

    let mut epoch_text = None;
    for (key, value) in values {
        let parse_width = |range: RangeInclusive<u8>| {
            let width = value.parse().ok().filter(|bits| range.contains(bits));
            let (min, max) = range.into_inner();
            width.ok_or_else(|| format!("{key} must be a number of bits from {min} to {max}"))
        };
        match key {
            "epoch" => epoch_text = Some(value),
            "time" => definition.time_bits = parse_width(1..=48)?,
            "datacenter" => definition.datacenter_bits = parse_width(0..=31)?,
            "worker" => definition.worker_bits = parse_width(0..=31)?,
            "sequence" => definition.sequence_bits = parse_width(1..=MAX_SEQUENCE_BITS)?,
            "unit" => definition.unit_ms = parse_unit(value)?,
            "order" => definition.order = parse_order(value, &definition)?,
            _ => return Err(format!("{} is not a key", quote_for_message(key))),
        }
    }
    definition.normalize_order();
    if let Some(value) = epoch_text {
        definition = parse_epoch(value)
            .map(|epoch| LayoutDefinition {
                epoch,
                ..definition
            })
            .or_else(|reason| read_stored_epoch(text, value, definition).ok_or(reason))?;
    }
    check_size(&definition)?;
    Ok(definition)
}

/// Splits at each comma, except at a thousands separator of the epoch.
fn split_items(text: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for item in text.split(',') {
        let starts_with_digit = item.starts_with(|character: char| character.is_ascii_digit());
        match items.last_mut() {
            Some(previous) if starts_with_digit && previous.starts_with("epoch") => {
                previous.push(',');
                previous.push_str(item.trim());
            }
            _ => items.push(item.trim().into()),
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

fn find_preset(name: &str) -> Option<LayoutDefinition> {
    let (_, definition) = PRESETS.iter().find(|preset| preset.0 == name)?;
    Some(*definition)
}

/// An epoch in 1976 can look like YYYYMMDDHHMM. IDs with such an epoch can exist, so in the exact
/// text that a server stores, the number is milliseconds.
fn read_stored_epoch(
    text: &str,
    value: &str,
    mut definition: LayoutDefinition,
) -> Option<LayoutDefinition> {
    definition.epoch = check_range(UnixMs(value.parse().ok()?)).ok()?;
    let is_stored_text = definition.to_string() == text && definition.check_generation().is_ok();
    is_stored_text.then_some(definition)
}

fn parse_unit(value: &str) -> Result<u32, String> {
    const MAX_UNIT_MS: u32 = 3_600_000;
    let unit = value.parse::<SignedDuration>().ok();
    unit.filter(|unit| unit.subsec_nanos() % 1_000_000 == 0)
        .and_then(|unit| u32::try_from(unit.as_millis()).ok())
        .filter(|unit_ms| (1..=MAX_UNIT_MS).contains(unit_ms))
        .ok_or_else(|| "unit must be whole milliseconds from 1ms to 1h, such as 10ms or 1s".into())
}

/// The list can omit the time, and fields that have no bits.
fn parse_order(value: &str, definition: &LayoutDefinition) -> Result<[Field; 3], String> {
    let syntax_error = || {
        "order must name each field that has bits once, from the most significant, such as \
         time/sequence/worker; time is always first"
            .to_string()
    };
    let names = value.strip_prefix("time").unwrap_or(value);
    let mut fields: Vec<Field> = names
        .split(['/', '-', ':', ' '])
        .filter(|name| !name.is_empty())
        .map(|name| name.parse().map_err(|_| syntax_error()))
        .collect::<Result<_, _>>()?;
    for field in STANDARD_ORDER {
        if !fields.contains(&field) {
            if definition.get_width(field) > 0 {
                return Err(syntax_error());
            }
            fields.insert(0, field);
        }
    }
    fields.try_into().map_err(|_| syntax_error())
}

fn check_size(definition: &LayoutDefinition) -> Result<(), String> {
    let total_bits = definition.get_total_bits();
    if total_bits > 64 {
        return Err(format!(
            "the fields have {total_bits} bits, and a bigint has 64"
        ));
    }
    if total_bits == 64 && definition.time_bits == 1 {
        return Err("time has only the sign bit".into());
    }
    if (u128::from(definition.unit_ms) << definition.time_bits) > MAX_TIME_RANGE_MS {
        return Err("time and unit give a range of more than 140,000 years".into());
    }
    Ok(())
}
