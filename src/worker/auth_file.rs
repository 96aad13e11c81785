//! Reads `snowflake.zookeeper_auth_file`, with PostgreSQL's rules for `ssl_key_file`. No message
//! quotes the path, because a user can mistake the setting for the password itself.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;

use nix::unistd::Uid;
use snowflake_core::config::{Setting, invalid_setting_error};
use snowflake_core::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 16 * 1024;

pub fn read_auth_file(path: &str) -> Result<String> {
    // The checks precede the open, which would block on a FIFO.
    let metadata = fs::metadata(path).map_err(read_error)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(invalid_setting_error(
            Setting::AuthFile,
            &format!("the path is not a regular file of at most {MAX_FILE_BYTES} bytes"),
            "Name a file that contains user:password, and reload.",
        ));
    }
    check_permissions(Uid::from_raw(metadata.uid()), metadata.mode() & 0o777)?;
    fs::read_to_string(path).map_err(read_error)
}

fn check_permissions(owner: Uid, mode: u32) -> Result<()> {
    let forbidden_bits = if owner.is_root() { 0o037 } else { 0o077 };
    let reason = if !owner.is_root() && owner != Uid::effective() {
        format!("the file is owned by user {owner}, who is neither the database user nor root")
    } else if mode & forbidden_bits != 0 {
        format!("the file has group or world access (mode {mode:04o})")
    } else {
        return Ok(());
    };
    let hint = "Give the file mode 0600 or less if the database user owns it, or 0640 or less if \
                root owns it, and reload.";
    Err(invalid_setting_error(Setting::AuthFile, &reason, hint))
}

fn read_error(cause: io::Error) -> Error {
    invalid_setting_error(
        Setting::AuthFile,
        &format!("the file could not be read: {cause}"),
        "Set the path of a UTF-8 file that contains user:password and that the database user can \
         read, and reload. A relative path is in the data directory.",
    )
}
