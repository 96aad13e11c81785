//! Replaces files atomically. Paths are relative to the data directory, which is the working
//! directory of every server process.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use snowflake_core::error::{Error, ErrorKind};

/// pg_basebackup skips names with the prefix `pgsql_tmp`, so it never races with the rename.
const TEMPORARY_NAME: &str = "pgsql_tmp.snowflake";

pub fn replace_file(path: &str, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let temporary_path = Path::new(path).with_file_name(TEMPORARY_NAME);
    // A file left by a crash can be a hard link that a clone shares.
    let _ = fs::remove_file(&temporary_path);
    write(&mut File::create_new(&temporary_path)?)?;
    fs::rename(&temporary_path, path)
}

/// `operation` is a verb, such as "read".
pub fn file_access_error(operation: &str, path: &str, cause: &io::Error) -> Error {
    Error::new(
        ErrorKind::FileAccessFailed,
        format!("Could not {operation} the file \"{path}\": {cause}."),
        "Free disk space or correct the permissions. The server then recovers with no restart.",
    )
}
