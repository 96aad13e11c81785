//! Reads the attributes that distinguish a file in the data directory from its copies.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use snowflake_core::record::FileIdentity;

static BOOT_ID: LazyLock<Option<String>> = LazyLock::new(|| {
    let content = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(content.trim().into())
});

pub fn read_file_identity(file: &File) -> io::Result<FileIdentity> {
    let metadata = file.metadata()?;
    let birth_time = metadata
        .created()
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Ok(FileIdentity {
        boot_id: BOOT_ID.clone(),
        device: metadata.dev(),
        directory_inode: fs::metadata(".")?.ino(),
        inode: metadata.ino(),
        birth_time: birth_time.map(|time| time.as_nanos()),
    })
}
