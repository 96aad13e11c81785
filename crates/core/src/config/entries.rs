//! Finds the configuration entries that PostgreSQL ignores after a warning: those with an unknown
//! name or a rejected value. The setting that the user meant would keep its default.

use strsim::damerau_levenshtein;
use strum::IntoEnumIterator;

use super::settings::{Setting, invalid_setting_error};
use crate::error::{Error, Result, quote_for_message};
use crate::time::DurationMs;

const PREFIX: &str = "snowflake";
/// The largest edit distance at which a word counts as a misspelling of another.
const MAX_TYPO_DISTANCE: usize = 2;
/// Longer names are compared by this many characters, which bounds the time of a comparison.
const MAX_COMPARED_CHARACTERS: usize = 100;

/// PostgreSQL's duration units, in descending order, each with the words that users write for it.
#[rustfmt::skip]
const DURATION_UNITS: [(&str, DurationMs, &[&str]); 5] = [
    ("d", DurationMs::from_hours(24), &["d", "day", "days"]),
    ("h", DurationMs::from_hours(1), &["h", "hr", "hrs", "hour", "hours"]),
    ("min", DurationMs::from_mins(1), &["m", "min", "mins", "minute", "minutes"]),
    ("s", DurationMs::from_secs(1), &["s", "sec", "secs", "second", "seconds"]),
    ("ms", DurationMs::MILLISECOND, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
];

/// A `name = value` of a configuration file or of the server's command line. It has no `Debug`,
/// because the value can be a password.
#[derive(Clone)]
pub struct ConfigEntry {
    pub name: String,
    pub value: String,
}

impl ConfigEntry {
    pub fn get_setting(&self) -> Option<Setting> {
        Setting::iter().find(|setting| setting.to_string().eq_ignore_ascii_case(&self.name))
    }

    /// Checks an entry whose name satisfies [`is_snowflake_name`]. `is_accepted` returns whether
    /// PostgreSQL accepts a value for a setting.
    pub fn check(&self, is_accepted: impl Fn(Setting, &str) -> bool) -> Result<()> {
        match self.get_setting() {
            None => Err(unknown_name_error(&self.name)),
            Some(Setting::RemovedAuth) if !self.value.trim().is_empty() => {
                Err(invalid_setting_error(
                    Setting::RemovedAuth,
                    "there is a value, but the setting has been removed",
                    "Move user:password to a file with mode 0600, set \
                     snowflake.zookeeper_auth_file to its path, remove snowflake.zookeeper_auth, \
                     and reload.",
                ))
            }
            Some(setting) if is_accepted(setting, &self.value) => Ok(()),
            Some(setting) => Err(rejected_value_error(setting, &self.value, is_accepted)),
        }
    }
}

/// Whether the name has the prefix `snowflake.`, or is a known name with a misspelled prefix. Other
/// names belong to other extensions or to applications.
pub fn is_snowflake_name(name: &str) -> bool {
    let name = normalize_name(name);
    let Some((prefix, suffix)) = name.split_once('.') else {
        return is_misspelling(&name, &find_nearest_setting(&name).to_string());
    };
    let has_similar_prefix = prefix.contains(PREFIX) || is_misspelling(prefix, PREFIX);
    let has_similar_suffix = || {
        let corrected_name = format!("{PREFIX}.{suffix}");
        is_misspelling(&corrected_name, &find_nearest_setting(&name).to_string())
    };
    prefix == PREFIX || (has_similar_prefix && has_similar_suffix())
}

fn normalize_name(name: &str) -> String {
    let name: String = name.chars().take(MAX_COMPARED_CHARACTERS).collect();
    name.to_ascii_lowercase()
}

/// An omitted `_id` or `_file` counts too.
fn is_misspelling(text: &str, word: &str) -> bool {
    damerau_levenshtein(text, word) <= MAX_TYPO_DISTANCE
        || matches!(word.strip_prefix(text), Some("_id" | "_file"))
}

/// Compares by shared letter pairs, which also matches an abbreviated or extended name.
fn find_nearest_setting(name: &str) -> Setting {
    let get_suffix = |name: &str| -> String {
        let (_, suffix) = name.split_once('.').or(name.split_once('_')).unzip();
        suffix.unwrap_or(name).into()
    };
    let suffix = get_suffix(name);
    let measure_similarity = |setting: &Setting| {
        let candidate = get_suffix(&setting.to_string());
        strsim::sorensen_dice(&suffix, &candidate)
            + strsim::normalized_damerau_levenshtein(&suffix, &candidate)
    };
    Setting::iter()
        .filter(|setting| *setting != Setting::RemovedAuth)
        .max_by(|left, right| measure_similarity(left).total_cmp(&measure_similarity(right)))
        .expect("there are settings")
}

/// Omits the value, which can be a password.
fn unknown_name_error(name: &str) -> Error {
    let nearest = find_nearest_setting(&normalize_name(name));
    invalid_setting_error(
        "the configuration",
        &format!(
            "{} is not a setting; the nearest valid name is {nearest}",
            quote_for_message(name)
        ),
        &format!("Rename the entry to {nearest} or remove it, and reload."),
    )
}

fn rejected_value_error(
    setting: Setting,
    value: &str,
    is_accepted: impl Fn(Setting, &str) -> bool,
) -> Error {
    let quoted_value = quote_for_message(value);
    // PostgreSQL accepts any value for a string, so the setting is a duration or a Boolean.
    let Some(range) = setting.get_duration_range() else {
        let reason = format!("{quoted_value} is not a Boolean value");
        return invalid_setting_error(setting, &reason, "Write on or off, and reload.");
    };
    let mut reason = format!(
        "{quoted_value} is not a duration from {} to {}",
        format_duration(*range.start()),
        format_duration(*range.end())
    );
    if let Some(corrected) = correct_unit(value).filter(|text| is_accepted(setting, text)) {
        reason += &format!("; the nearest valid form is '{corrected}'");
    }
    let hint = format!(
        "Set {setting} to one number and one of the units ms, s, min, h and d, such as '90s', and \
         reload. A number without a unit is in milliseconds."
    );
    invalid_setting_error(setting, &reason, &hint)
}

fn correct_unit(value: &str) -> Option<String> {
    let value = value.trim_matches([' ', '"', '\'']).to_ascii_lowercase();
    let number = value.trim_end_matches(char::is_alphabetic);
    let word = &value[number.len()..];
    let (unit, ..) = DURATION_UNITS
        .iter()
        .find(|(.., words)| words.contains(&word))?;
    Some(format!("{}{unit}", number.trim()))
}

/// Formats the duration as SHOW does.
fn format_duration(duration: DurationMs) -> String {
    let milliseconds = duration.as_millis();
    DURATION_UNITS
        .iter()
        .map(|(unit, size, _)| (unit, size.as_millis()))
        .find(|(_, size)| milliseconds >= *size && milliseconds % size == 0)
        .map_or("0".into(), |(unit, size)| {
            format!("{}{unit}", milliseconds / size)
        })
}
