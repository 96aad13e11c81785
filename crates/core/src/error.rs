//! Every error that a user can see, in PostgreSQL's form: SQLSTATE, message, DETAIL and HINT.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::EnumIter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, Serialize, Deserialize)]
pub enum ErrorKind {
    ClockLead,
    InvalidId,
    InvalidLayout,
    FieldOutOfRange,
    InvalidText,
    InvalidBatchSize,
    NoFreeWorkerId,
    SharedMemoryUnavailable,
    Standby,
    ClockOutOfRange,
    NoLastId,
    ConversionRefused,
    ConversionLockTimeout,
    InvalidArgument,
    IdentityUnconfirmed,
    ClaimDelayed,
    StoreUnreachable,
    StoreRejected,
    UnreadableNode,
    CorruptStateFile,
    FileAccessFailed,
    WorkerUnavailable,
    NotConfigured,
    ConflictingSettings,
    InvalidSetting,
    LayoutMismatch,
}

impl ErrorKind {
    /// A standard class, by which drivers classify the error, with a subclass of this extension.
    pub fn sqlstate(self) -> &'static str {
        self.get_sqlstate_and_message().0
    }

    pub fn message(self) -> &'static str {
        self.get_sqlstate_and_message().1
    }

    #[rustfmt::skip]
    fn get_sqlstate_and_message(self) -> (&'static str, &'static str) {
        match self {
            Self::ClockLead => ("01S01", "snowflake IDs are ahead of the clock"),
            Self::InvalidId => ("22S01", "value is not a snowflake ID"),
            Self::InvalidLayout => ("22S02", "invalid snowflake layout"),
            Self::FieldOutOfRange => ("22S03", "value does not fit the snowflake layout"),
            Self::InvalidText => ("22S04", "invalid text form of a snowflake ID"),
            Self::InvalidBatchSize => ("22S05", "invalid snowflake batch size"),
            Self::NoFreeWorkerId => ("53S01", "all snowflake worker ids are in use"),
            Self::SharedMemoryUnavailable => ("53S02", "could not allocate shared memory for snowflake"),
            Self::Standby => ("55S02", "a standby with a fixed snowflake worker id cannot generate IDs"),
            Self::ClockOutOfRange => ("55S03", "time is outside the range of the snowflake layout"),
            Self::NoLastId => ("55S04", "this session has not generated a snowflake ID"),
            Self::ConversionRefused => ("55S05", "cannot convert keys to snowflake IDs"),
            Self::ConversionLockTimeout => ("55P03", "could not lock the tables of a snowflake conversion"),
            Self::InvalidArgument => ("22023", "invalid argument of a snowflake function"),
            Self::IdentityUnconfirmed => ("55S06", "snowflake identity of this server is not confirmed"),
            Self::ClaimDelayed => ("55S07", "snowflake is waiting for lease holders to register"),
            Self::StoreUnreachable => ("58S01", "could not connect to the snowflake store"),
            Self::StoreRejected => ("58S02", "snowflake store rejected a request"),
            Self::UnreadableNode => ("58S03", "node in the snowflake store is unreadable"),
            Self::CorruptStateFile => ("58S04", "snowflake state file is unreadable"),
            Self::FileAccessFailed => ("58S05", "could not access a snowflake file in the data directory"),
            Self::WorkerUnavailable => ("58S06", "snowflake background worker is not available"),
            Self::NotConfigured => ("F0S01", "snowflake worker id is not configured"),
            Self::ConflictingSettings => ("F0S02", "more than one source of the snowflake worker id is set"),
            Self::InvalidSetting => ("F0S03", "invalid snowflake setting"),
            Self::LayoutMismatch => ("F0S04", "snowflake layouts differ"),
        }
    }

    /// Whether the cause often ends without an operator, so that a call waits before it fails.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::ClaimDelayed
                | Self::StoreUnreachable
                | Self::FileAccessFailed
                | Self::WorkerUnavailable
        )
    }

    /// Whether a reload of the settings can be the fix.
    pub fn is_setting_error(self) -> bool {
        self.sqlstate().starts_with("F0")
    }

    /// Whether `snowflake_confirm_identity()` can be the fix.
    pub fn is_confirmable(self) -> bool {
        matches!(self, Self::IdentityUnconfirmed | Self::Standby)
    }

    /// Whether the DETAIL can contain host names, which only members of `pg_monitor` may see.
    pub fn may_contain_hosts(self) -> bool {
        matches!(
            self,
            Self::StoreUnreachable | Self::StoreRejected | Self::InvalidSetting
        )
    }
}

/// Boxed, so that a `Result` of an ID is returned in registers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<ErrorData>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorData {
    pub kind: ErrorKind,
    /// The cause, with the values involved.
    pub detail: String,
    /// The fix.
    pub hint: String,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(Box::new(ErrorData {
            kind,
            detail: detail.into(),
            hint: hint.into(),
        }))
    }
}

impl std::ops::Deref for Error {
    type Target = ErrorData;

    fn deref(&self) -> &ErrorData {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind.message(), self.detail)
    }
}

impl std::error::Error for Error {}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Quotes untrusted text for a message. The result is short, on one line, and in ASCII, which is
/// valid in every server encoding.
pub fn quote_for_message(text: &str) -> String {
    const MAX_CHARACTERS: usize = 120;
    let escaped: String = text
        .chars()
        .take(MAX_CHARACTERS)
        .flat_map(char::escape_default)
        .collect();
    let is_truncated = text.chars().nth(MAX_CHARACTERS).is_some();
    let ellipsis = if is_truncated { "..." } else { "" };
    format!("\"{escaped}{ellipsis}\"")
}
