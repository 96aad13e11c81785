//! The high-water mark of a fixed worker id as it is stored with the data. It is WAL-logged, so a
//! standby or a restored backup has the mark that covers exactly its rows, while its copy of the
//! state file is as old as the backup.

use super::file_identity::{FileIdentity, FileOrigin};
use super::key_value::{DecodeError, RecordReader, RecordWriter};
use super::state_file::StateFileRecord;
use crate::layout::WorkerSlot;
use crate::time::UnixMs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataMark {
    /// The slot that the primary used last.
    pub slot: WorkerSlot,
    /// The time of every ID of `slot` in the data is before this time.
    pub high_water_mark: UnixMs,
    /// Identifies a copy of the data directory even if its state file was deleted.
    pub origin: FileOrigin,
}

impl DataMark {
    /// `directory_identity` is that of the data directory.
    pub fn encode(record: &StateFileRecord, directory_identity: &FileIdentity) -> String {
        RecordWriter::new()
            .add_slot(record.slot)
            .add_field("mark", record.high_water_mark)
            .add_field("proof", directory_identity)
            .into_text()
    }

    pub fn decode(bytes: &[u8], directory_identity: &FileIdentity) -> Result<Self, DecodeError> {
        let reader = RecordReader::new(bytes)?;
        Ok(Self {
            slot: reader.read_slot()?,
            high_water_mark: reader.read_field("mark")?,
            origin: directory_identity.compare_with_stored(&reader.read_field("proof")?),
        })
    }
}
