//! The names and contents of the nodes in the store.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::key_value::{DecodeError, RecordReader, RecordWriter};
use super::random_id::{Nonce, PoolId, RecoveryId, Token};
use crate::layout::{Layout, WorkerSlot};
use crate::time::{DurationMs, UnixMs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeName {
    /// Persistent: the layout, recorded by the first server.
    Layout,
    /// Persistent: the [`PoolRecord`].
    Pool,
    /// Persistent: the [`SlotRecord`].
    Slot(WorkerSlot),
    /// Ephemeral: the server that is live on the slot.
    Live(WorkerSlot),
}

impl NodeName {
    /// `None` for a node that this extension does not use.
    pub fn parse(name: &str) -> Option<Self> {
        let parse_slot = |datacenter_id: &str, worker_id: &str| {
            Some(WorkerSlot {
                datacenter_id: datacenter_id.parse().ok()?,
                worker_id: worker_id.parse().ok()?,
            })
        };
        let parts: Vec<&str> = name.split('-').collect();
        let parsed = match parts[..] {
            ["layout"] => Self::Layout,
            ["pool"] => Self::Pool,
            ["slot", datacenter_id, worker_id] => Self::Slot(parse_slot(datacenter_id, worker_id)?),
            ["live", datacenter_id, worker_id] => Self::Live(parse_slot(datacenter_id, worker_id)?),
            _ => return None,
        };
        // "slot-0-07" is not the node "slot-0-7".
        (parsed.to_string() == name).then_some(parsed)
    }

    pub fn get_slot(self) -> Option<WorkerSlot> {
        match self {
            Self::Layout | Self::Pool => None,
            Self::Slot(slot) | Self::Live(slot) => Some(slot),
        }
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layout => write!(formatter, "layout"),
            Self::Pool => write!(formatter, "pool"),
            Self::Slot(slot) => write!(formatter, "slot-{}-{}", slot.datacenter_id, slot.worker_id),
            Self::Live(slot) => write!(formatter, "live-{}-{}", slot.datacenter_id, slot.worker_id),
        }
    }
}

/// The owner of `token` may generate the slot's IDs with times in `from..until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub token: Token,
    pub from: UnixMs,
    pub until: UnixMs,
}

impl Reservation {
    pub(super) fn write_fields(&self, writer: RecordWriter) -> RecordWriter {
        writer
            .add_field("token", self.token)
            .add_field("reserved_from", self.from)
            .add_field("reserved_until", self.until)
    }

    pub(super) fn read_fields(reader: &RecordReader<'_>) -> Result<Self, DecodeError> {
        let reservation = Self {
            token: reader.read_field("token")?,
            from: reader.read_field("reserved_from")?,
            until: reader.read_field("reserved_until")?,
        };
        if reservation.until < reservation.from {
            return Err(DecodeError(
                "its reserved_until is before its reserved_from".into(),
            ));
        }
        Ok(reservation)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotRecord {
    pub reservation: Reservation,
    /// Release 0.1.0 writes none.
    pub nonce: Option<Nonce>,
    /// Whether the reservation is a borrowed range, which ends within seconds.
    pub is_borrowed: bool,
}

impl SlotRecord {
    pub fn encode(&self) -> String {
        // The nonce comes first, so that a truncated node cannot have a truncated nonce.
        let writer = RecordWriter::new()
            .add_optional_field("nonce", self.nonce)
            .add_optional_field("borrowed", self.is_borrowed.then_some(true));
        self.reservation.write_fields(writer).into_text()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let reader = RecordReader::new(bytes)?;
        Ok(Self {
            reservation: Reservation::read_fields(&reader)?,
            nonce: reader.read_optional_field("nonce")?,
            is_borrowed: reader.read_optional_field("borrowed")? == Some(true),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolRecord {
    pub id: PoolId,
    /// How long after the creation of the node a returning lease holder may replace `id`.
    pub provisional_for: Option<DurationMs>,
    /// The provisional id that `id` has replaced.
    pub replaced_id: Option<PoolId>,
    /// Present while lease holders register again after the store has lost writes.
    pub recovery_id: Option<RecoveryId>,
    /// After a recovery: how long after the last write of the node no slot is borrowed.
    pub borrow_delay: Option<DurationMs>,
}

impl PoolRecord {
    pub fn encode(&self) -> String {
        RecordWriter::new()
            .add_field("pool_id", self.id)
            .add_optional_field(
                "provisional_ms",
                self.provisional_for.map(DurationMs::as_millis),
            )
            .add_optional_field("replaced_pool_id", self.replaced_id)
            .add_optional_field("recovery_id", self.recovery_id)
            .add_optional_field(
                "borrow_delay_ms",
                self.borrow_delay.map(DurationMs::as_millis),
            )
            .into_text()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let reader = RecordReader::new(bytes)?;
        let read_duration = |key: &str| {
            let milliseconds: Option<u32> = reader.read_optional_field(key)?;
            Ok(milliseconds.map(|value| DurationMs::from_millis(value.into())))
        };
        Ok(Self {
            id: reader.read_field("pool_id")?,
            provisional_for: read_duration("provisional_ms")?,
            replaced_id: reader.read_optional_field("replaced_pool_id")?,
            recovery_id: reader.read_optional_field("recovery_id")?,
            borrow_delay: read_duration("borrow_delay_ms")?,
        })
    }
}

pub fn encode_layout(layout: &Layout) -> String {
    RecordWriter::new().add_field("layout", layout).into_text()
}

pub fn decode_layout(bytes: &[u8]) -> Result<Layout, DecodeError> {
    RecordReader::new(bytes)?.read_field("layout")
}

pub fn encode_holder(holder: &str) -> String {
    RecordWriter::new().add_field("holder", holder).into_text()
}

pub fn decode_holder(bytes: &[u8]) -> Result<String, DecodeError> {
    RecordReader::new(bytes)?.read_field("holder")
}
