//! The encoding of every record: lines of `key=value`, starting with a format version. It is text,
//! so that an operator can read it.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::quote_for_message;
use crate::layout::WorkerSlot;

const FORMAT_VERSION: u32 = 1;

/// Why a record cannot be decoded, as a clause for a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError(pub String);

impl Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub(super) struct RecordWriter(String);

impl RecordWriter {
    pub fn new() -> Self {
        Self(String::new()).add_field("format", FORMAT_VERSION)
    }

    /// Control characters become spaces, so that a value cannot add a line.
    pub fn add_field(mut self, key: &str, value: impl Display) -> Self {
        let value = value.to_string().replace(char::is_control, " ");
        self.0 += &format!("{key}={value}\n");
        self
    }

    pub fn add_optional_field(self, key: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.add_field(key, value),
            None => self,
        }
    }

    pub fn add_slot(self, slot: WorkerSlot) -> Self {
        self.add_field("datacenter_id", slot.datacenter_id)
            .add_field("worker_id", slot.worker_id)
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

pub(super) struct RecordReader<'a>(&'a str);

impl<'a> RecordReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let text = str::from_utf8(bytes).map_err(|_| DecodeError("it is not text".into()))?;
        let reader = Self(text);
        match reader.read_field("format")? {
            FORMAT_VERSION => Ok(reader),
            version => Err(DecodeError(format!(
                "it has format {version}, and this release reads format {FORMAT_VERSION}"
            ))),
        }
    }

    pub fn read_optional_field<T: FromStr>(&self, key: &str) -> Result<Option<T>, DecodeError> {
        let mut values = self
            .0
            .lines()
            .filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let Some(value) = values.next() else {
            return Ok(None);
        };
        if values.next().is_some() {
            return Err(DecodeError(format!("it has two {key} lines")));
        }
        match value.parse() {
            Ok(parsed) => Ok(Some(parsed)),
            Err(_) => Err(DecodeError(format!(
                "its {key} is {}",
                quote_for_message(value)
            ))),
        }
    }

    pub fn read_slot(&self) -> Result<WorkerSlot, DecodeError> {
        Ok(WorkerSlot {
            datacenter_id: self.read_field("datacenter_id")?,
            worker_id: self.read_field("worker_id")?,
        })
    }

    pub fn read_field<T: FromStr>(&self, key: &str) -> Result<T, DecodeError> {
        self.read_optional_field(key)?
            .ok_or_else(|| DecodeError(format!("it has no {key} line")))
    }
}
