//! Distinguishes a file from its copies, and from itself after a reboot.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileIdentity {
    /// `None` if the kernel does not report it.
    pub boot_id: Option<String>,
    pub device: u64,
    /// A clone made of hard links has the same file in another directory.
    pub directory_inode: u64,
    pub inode: u64,
    /// In nanoseconds since 1970. `None` if the file system does not record it.
    pub birth_time: Option<u128>,
}

/// How a file that is read relates to the file that was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOrigin {
    /// The same file, on the same device, in the same boot. No other server can have it.
    SameBoot,
    /// The same file after a reboot or a remount. A snapshot of the block device looks the same.
    Original,
    Copy,
    /// Release 0.1.0 stored no identity after a release, or on a file system without birth times.
    Unknown,
}

impl FileIdentity {
    pub(super) fn compare_with_stored(&self, stored: &Self) -> FileOrigin {
        let has_other_birth_time = self
            .birth_time
            .zip(stored.birth_time)
            .is_some_and(|(read, written)| read != written);
        if self.directory_inode != stored.directory_inode
            || self.inode != stored.inode
            || has_other_birth_time
        {
            FileOrigin::Copy
        } else if self == stored && self.boot_id.is_some() && self.birth_time.is_some() {
            FileOrigin::SameBoot
        } else {
            FileOrigin::Original
        }
    }
}

impl FileOrigin {
    pub fn is_original(self) -> bool {
        matches!(self, Self::SameBoot | Self::Original)
    }
}

impl fmt::Display for FileIdentity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            device,
            directory_inode,
            inode,
            ..
        } = self;
        let boot_id = self.boot_id.as_deref().unwrap_or_default();
        let birth_time = self
            .birth_time
            .map(|time| time.to_string())
            .unwrap_or_default();
        write!(
            formatter,
            "{boot_id}/{device}/{directory_inode}/{inode}/{birth_time}"
        )
    }
}

impl FromStr for FileIdentity {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fields: Vec<&str> = text.split('/').collect();
        let [boot_id, device, directory_inode, inode, birth_time] = fields[..].try_into()?;
        Ok(Self {
            boot_id: (!boot_id.is_empty()).then(|| boot_id.into()),
            device: device.parse()?,
            directory_inode: directory_inode.parse()?,
            inode: inode.parse()?,
            birth_time: (!birth_time.is_empty())
                .then(|| birth_time.parse())
                .transpose()?,
        })
    }
}
