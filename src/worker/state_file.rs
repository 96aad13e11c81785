//! Reads the state file, and writes it durably.

use std::fs::File;
use std::io::{self, Read, Write};

use nix::errno::Errno;
use snowflake_core::error::Result;
use snowflake_core::lease::StoredState;
use snowflake_core::record::{DecodeError, STATE_FILE, StateFileRecord};

use super::file_identity::read_file_identity;
use crate::shared::files::{file_access_error, replace_file};

const MAX_STATE_FILE_BYTES: u64 = 1 << 20;

pub fn load_state() -> StoredState {
    match read_state_file() {
        Ok(state) => state,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => StoredState::Missing,
        Err(cause) => StoredState::Corrupt(DecodeError(cause.to_string())),
    }
}

fn read_state_file() -> io::Result<StoredState> {
    let file = File::open(STATE_FILE)?;
    let mut bytes = Vec::new();
    (&file).take(MAX_STATE_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(
        match StateFileRecord::decode(&bytes, &read_file_identity(&file)?) {
            Ok((record, origin)) => StoredState::Valid(record, origin),
            Err(reason) => StoredState::Corrupt(reason),
        },
    )
}

/// After a crash at any point, the file contains either the old record or the new one.
pub fn save_state(record: &StateFileRecord) -> Result<()> {
    let write_record = |file: &mut File| {
        file.write_all(record.encode(&read_file_identity(file)?).as_bytes())?;
        file.sync_all()
    };
    replace_file(STATE_FILE, write_record)
        .and_then(|()| sync_data_directory())
        .map_err(|cause| file_access_error("write", STATE_FILE, &cause))
}

/// Some file systems cannot sync a directory. PostgreSQL ignores the same two errors.
fn sync_data_directory() -> io::Result<()> {
    match nix::unistd::fsync(File::open(".")?) {
        Ok(()) | Err(Errno::EINVAL | Errno::EBADF) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
