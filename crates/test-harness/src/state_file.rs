//! Edits of the state file that imitate what a test cannot do to a host.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use crate::Server;

const STATE_FILE: &str = "data/snowflake.state";

impl Server {
    /// Makes the state file of a stopped server look as it does after a reboot of the host.
    pub fn simulate_reboot(&self) {
        self.set_state_file_identity("00000000-0000-0000-0000-000000000000");
    }

    /// Makes a copied state file look as if this server had written it in this boot, as in a clone
    /// of a running virtual machine.
    pub fn make_state_file_original(&self) {
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
        self.set_state_file_identity(boot_id.trim());
    }

    pub fn delete_state_file(&self) {
        fs::remove_file(self.directory.join(STATE_FILE)).unwrap();
    }

    fn set_state_file_identity(&self, boot_id: &str) {
        let path = self.directory.join(STATE_FILE);
        let metadata = fs::metadata(&path).unwrap();
        let directory_inode = fs::metadata(self.get_data_directory()).unwrap().ino();
        let birth_time = metadata
            .created()
            .unwrap()
            .duration_since(UNIX_EPOCH)
            .unwrap();
        let content = self.directory.read_file(STATE_FILE);
        let (fields, _) = content.split_once("proof=").unwrap();
        let body = format!(
            "{fields}proof={boot_id}/{}/{directory_inode}/{}/{}\n",
            metadata.dev(),
            metadata.ino(),
            birth_time.as_nanos()
        );
        // Writing in place keeps the inode and the birth time.
        fs::write(
            path,
            format!("{body}crc32={:08x}\n", crc32fast::hash(body.as_bytes())),
        )
        .unwrap();
    }
}
