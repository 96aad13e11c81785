//! Parses the epoch of a layout. The text is in lower case.

use jiff::{Timestamp, civil, tz::Offset};

use crate::error::quote_for_message;
use crate::time::UnixMs;

/// Keeps the end of the longest layout before the year 9999, the limit of the timestamps in stored
/// records.
const YEAR_3000: i64 = 32_503_680_000_000;

/// Smaller numbers are more likely seconds, or a date such as 20240131, than a day in 1970.
const YEAR_1973: i64 = 100_000_000_000;

pub(super) fn parse_epoch(value: &str) -> Result<UnixMs, String> {
    let epoch = match parse_number(value) {
        Some(number) if is_ambiguous(number) || is_compact_date(number, "%Y%m%d%H%M") => {
            return Err(format!(
                "epoch {number} is ambiguous: write Unix milliseconds, or a date as YYYY-MM-DD \
                 [HH:MM:SS]. As milliseconds, it is {}",
                UnixMs(number)
            ));
        }
        Some(number) => number,
        None => parse_date(value)?,
    };
    check_range(UnixMs(epoch))
}

pub(super) fn check_range(epoch: UnixMs) -> Result<UnixMs, String> {
    if (0..YEAR_3000).contains(&epoch.0) {
        Ok(epoch)
    } else {
        Err("the epoch must be between the years 1970 and 3000".into())
    }
}

/// Fails for an epoch that could not be read back from the canonical text of its layout.
pub(super) fn check_unambiguous(epoch: UnixMs) -> Result<(), String> {
    if is_ambiguous(epoch.0) {
        return Err(format!(
            "the epoch is stored as {}, which is ambiguous as Unix milliseconds",
            epoch.0
        ));
    }
    Ok(())
}

fn is_ambiguous(number: i64) -> bool {
    (1..YEAR_1973).contains(&number) || is_compact_date(number, "%Y%m%d%H%M%S")
}

/// Whether the digits of `number` are a date and time in `format`, from 1970 to 2999.
fn is_compact_date(number: i64, format: &str) -> bool {
    let digits = number.to_string();
    civil::DateTime::strptime(format, &digits).is_ok_and(|time| {
        (1970..3000).contains(&time.year()) && time.strftime(format).to_string() == digits
    })
}

/// Accepts the digit separators and suffixes of integer literals, and thousands separators.
fn parse_number(value: &str) -> Option<i64> {
    let digits = value.trim_end_matches('l').replace('_', "");
    let groups: Vec<&str> = digits.split([',', '\'', ' ', '.']).collect();
    let has_thousands_groups =
        groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() > 1 && !has_thousands_groups {
        return None;
    }
    groups.concat().parse().ok()
}

/// Parses a date with the year first into Unix milliseconds. The default offset is UTC.
fn parse_date(value: &str) -> Result<i64, String> {
    let syntax_error = || {
        format!(
            "epoch {} is neither Unix milliseconds nor a date as YYYY-MM-DD [HH:MM:SS][+ZZ]",
            quote_for_message(value)
        )
    };
    let text = ["utc", "gmt", "[utc]"]
        .iter()
        .find_map(|suffix| value.strip_suffix(suffix))
        .unwrap_or(value);
    let (date, time) = text.split_at(text.find([' ', 't', 'z', '+']).unwrap_or(text.len()));
    let fields: Vec<&str> = date.split(['-', '/', '.']).collect();
    let [year, month, day] = fields[..] else {
        return Err(syntax_error());
    };
    let time = time.strip_prefix('t').unwrap_or(time).replace(' ', "");
    let has_time_of_day = time.starts_with(|character: char| character.is_ascii_digit());
    let midnight = if has_time_of_day { "" } else { "00:00" };
    let text = format!("{year}-{month:0>2}-{day:0>2}T{midnight}{time}");

    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Ok(timestamp.as_millisecond());
    }
    // The parser of a civil time would ignore the name.
    if text.contains('[') {
        return Err(format!(
            "epoch {} names a time zone: write its offset, such as +08:00",
            quote_for_message(value)
        ));
    }
    text.parse::<civil::DateTime>()
        .and_then(|time| Offset::UTC.to_timestamp(time))
        .map(|timestamp| timestamp.as_millisecond())
        .map_err(|_| syntax_error())
}
