//! Reads and writes the high-water mark of a fixed worker id in the WAL-logged page.

use std::fs::File;

use snowflake_core::error::{Error, ErrorKind, Result};
use snowflake_core::record::{DataMark, FileIdentity, StateFileRecord};

use super::file_identity::read_file_identity;
use crate::pg::logged_page::{LOGGED_PAGE_FILE, read_logged_page, write_logged_page};
use crate::pg::recovery;
use crate::shared::files::file_access_error;

/// A page that does not decode is an error, so that it is never overwritten.
pub fn load_data_mark() -> Result<Option<DataMark>> {
    let Some(content) = read_logged_page() else {
        return Ok(None);
    };
    match DataMark::decode(&content, &read_directory_identity()?) {
        Ok(mark) => Ok(Some(mark)),
        Err(reason) => Err(Error::new(
            ErrorKind::CorruptStateFile,
            format!(
                "The file \"{LOGGED_PAGE_FILE}\" in the data directory cannot be used: {reason}."
            ),
            "If a newer release wrote the file, upgrade this server. Otherwise use \
             snowflake.zookeeper in place of a fixed worker id.",
        )),
    }
}

/// Does nothing on a standby, whose page describes its primary.
pub fn save_data_mark(record: &StateFileRecord) -> Result<()> {
    if !recovery::is_standby() {
        write_logged_page(DataMark::encode(record, &read_directory_identity()?).as_bytes());
    }
    Ok(())
}

fn read_directory_identity() -> Result<FileIdentity> {
    File::open(".")
        .and_then(|directory| read_file_identity(&directory))
        .map_err(|cause| file_access_error("examine", ".", &cause))
}
