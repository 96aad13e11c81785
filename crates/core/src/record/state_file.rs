//! The content of the state file.

use serde::{Deserialize, Serialize};

use super::file_identity::{FileIdentity, FileOrigin};
use super::key_value::{DecodeError, RecordReader, RecordWriter};
use super::random_id::PoolId;
use super::store_node::Reservation;
use crate::error::{Error, ErrorKind};
use crate::layout::{Layout, WorkerSlot};
use crate::time::UnixMs;

/// The name of the file, in the top level of the data directory.
pub const STATE_FILE: &str = "snowflake.state";

/// A worker slot, and the range of times in which this server may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub slot: WorkerSlot,
    pub reservation: Reservation,
}

/// The settings under which a lease is valid. The text is stored and compared, so rewording it
/// would discard every server's lease at an upgrade.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseScope(String);

impl LeaseScope {
    pub fn from_zookeeper_root(datacenter_id: u32, root: &str) -> Self {
        Self(format!("datacenter {datacenter_id} in ZooKeeper at {root}"))
    }

    pub fn from_postgres(datacenter_id: u32) -> Self {
        Self(format!("datacenter {datacenter_id} in PostgreSQL"))
    }

    pub fn from_fixed_id(datacenter_id: u32, worker_id: u32) -> Self {
        Self(format!(
            "datacenter {datacenter_id} with fixed id {worker_id}"
        ))
    }

    /// Whether a lease of `previous` is valid in this scope. A lease moves with its holder to the
    /// other kind of store, where the holder registers it again.
    pub fn accepts_lease_of(&self, previous: &Self) -> bool {
        let is_move = |from: &Self, to: &Self| {
            let datacenter = from.0.strip_suffix(" in PostgreSQL");
            datacenter.is_some_and(|prefix| to.0.starts_with(&format!("{prefix} in ZooKeeper ")))
        };
        self == previous || is_move(self, previous) || is_move(previous, self)
    }

    pub fn has_fixed_id(&self) -> bool {
        self.0.split(' ').nth(2) == Some("with")
    }

    pub fn with_timeline(self, timeline: u32) -> Self {
        Self(format!("{} on timeline {timeline}", self.0))
    }

    pub fn with_standby(self) -> Self {
        Self(format!("{} on a standby", self.0))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateFileRecord {
    pub layout: Layout,
    /// The slot that the server used last.
    pub slot: WorkerSlot,
    /// The time of every ID generated so far is before this time.
    pub high_water_mark: UnixMs,
    pub saved_at: UnixMs,
    pub lease_scope: LeaseScope,
    pub reservation: Option<Reservation>,
    /// `None` with a fixed worker id, and in files of release 0.1.0.
    pub pool_id: Option<PoolId>,
    /// The fixed worker id of the server that this server was copied from. The pool has no record of
    /// it, so this server never claims it.
    pub excluded_worker_id: Option<u32>,
    /// Whether the server has never generated an ID, so that its layout can change.
    pub is_unused: bool,
    /// Whether the data directory is a copy that was neither promoted nor confirmed since.
    pub is_copy: bool,
}

impl StateFileRecord {
    /// `file_identity` is that of the file being written.
    pub fn encode(&self, file_identity: &FileIdentity) -> String {
        let mut writer = RecordWriter::new()
            .add_field("layout", self.layout)
            .add_slot(self.slot)
            .add_field("mark", self.high_water_mark)
            .add_field("saved_at", self.saved_at)
            .add_field("scope", &self.lease_scope.0)
            .add_optional_field("pool_id", self.pool_id)
            .add_optional_field("excluded_worker_id", self.excluded_worker_id)
            .add_optional_field("unused", self.is_unused.then_some(true))
            .add_optional_field("copy", self.is_copy.then_some(true));
        if let Some(reservation) = self.reservation {
            writer = reservation.write_fields(writer);
        }
        let body = writer.add_field("proof", file_identity).into_text();
        let checksum_line = format_checksum_line(body.as_bytes());
        body + &checksum_line
    }

    /// `file_identity` is that of the file being read.
    pub fn decode(
        bytes: &[u8],
        file_identity: &FileIdentity,
    ) -> Result<(Self, FileOrigin), DecodeError> {
        let reader = RecordReader::new(bytes)?;
        verify_checksum(bytes)?;
        let has_reservation = reader.read_optional_field::<String>("token")?.is_some();
        let record = Self {
            layout: reader.read_field("layout")?,
            slot: reader.read_slot()?,
            high_water_mark: reader.read_field("mark")?,
            saved_at: reader.read_field("saved_at")?,
            lease_scope: LeaseScope(reader.read_field("scope")?),
            reservation: has_reservation
                .then(|| Reservation::read_fields(&reader))
                .transpose()?,
            pool_id: reader.read_optional_field("pool_id")?,
            excluded_worker_id: reader.read_optional_field("excluded_worker_id")?,
            is_unused: reader.read_optional_field("unused")? == Some(true),
            is_copy: reader.read_optional_field("copy")? == Some(true),
        };
        let origin = match reader.read_optional_field("proof")? {
            Some(stored_identity) => file_identity.compare_with_stored(&stored_identity),
            None => FileOrigin::Unknown,
        };
        Ok((record, origin))
    }

    pub fn get_lease(&self) -> Option<Lease> {
        Some(Lease {
            slot: self.slot,
            reservation: self.reservation?,
        })
    }
}

fn format_checksum_line(body: &[u8]) -> String {
    format!("crc32={:08x}\n", crc32fast::hash(body))
}

fn verify_checksum(bytes: &[u8]) -> Result<(), DecodeError> {
    let body_length = bytes.len().saturating_sub(format_checksum_line(&[]).len());
    let (body, last_line) = bytes.split_at(body_length);
    if last_line != format_checksum_line(body).as_bytes() {
        return Err(DecodeError("its checksum is wrong".into()));
    }
    Ok(())
}

pub fn corrupt_state_file_error(reason: &DecodeError) -> Error {
    Error::new(
        ErrorKind::CorruptStateFile,
        format!("The file \"{STATE_FILE}\" in the data directory cannot be used: {reason}."),
        "If a newer release wrote the file, upgrade this server. Otherwise delete the file. The \
         server then continues above the IDs in its data.",
    )
}
