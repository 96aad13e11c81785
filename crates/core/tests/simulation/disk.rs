//! A model of a data directory.

use snowflake_core::lease::StoredState;
use snowflake_core::record::{DataMark, FileIdentity, StateFileRecord};

#[derive(Clone)]
pub struct SimulatedFile {
    pub text: String,
    inode: u64,
}

#[derive(Clone, Default)]
pub struct SimulatedDisk {
    pub file: Option<SimulatedFile>,
    /// The file that remains after a power loss.
    synced_file: Option<SimulatedFile>,
    /// The WAL-logged page.
    data_mark: Option<String>,
    directory_inode: u64,
    boot_id: u64,
    last_inode: u64,
}

impl SimulatedDisk {
    pub fn copy_to_directory(&self, directory_inode: u64) -> Self {
        Self {
            synced_file: self.file.clone(),
            directory_inode,
            ..self.clone()
        }
    }

    pub fn load_state(&self) -> StoredState {
        let Some(file) = &self.file else {
            return StoredState::Missing;
        };
        match StateFileRecord::decode(file.text.as_bytes(), &self.get_identity(file.inode)) {
            Ok((record, origin)) => StoredState::Valid(record, origin),
            Err(reason) => StoredState::Corrupt(reason),
        }
    }

    pub fn replace_file(&mut self, record: &StateFileRecord) {
        self.last_inode += 1;
        let text = record.encode(&self.get_identity(self.last_inode));
        self.file = Some(SimulatedFile {
            text,
            inode: self.last_inode,
        });
    }

    pub fn sync_directory(&mut self) {
        self.synced_file = self.file.clone();
    }

    pub fn load_data_mark(&self) -> Option<DataMark> {
        let identity = self.get_identity(self.directory_inode);
        Some(DataMark::decode(self.data_mark.as_ref()?.as_bytes(), &identity).unwrap())
    }

    pub fn write_data_mark(&mut self, record: &StateFileRecord) {
        if record.lease_scope.has_fixed_id() {
            self.data_mark = Some(DataMark::encode(
                record,
                &self.get_identity(self.directory_inode),
            ));
        }
    }

    pub fn simulate_power_loss(&mut self, new_boot_id: u64) {
        self.file = self.synced_file.clone();
        self.boot_id = new_boot_id;
    }

    fn get_identity(&self, inode: u64) -> FileIdentity {
        FileIdentity {
            boot_id: Some(self.boot_id.to_string()),
            device: 1,
            directory_inode: self.directory_inode,
            inode,
            birth_time: Some(inode.into()),
        }
    }
}
