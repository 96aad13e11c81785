//! Processes, ports and directories.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, mpsc};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};

/// The user and group of the servers when the tests run as root, which PostgreSQL does not allow.
const NOBODY_ID: u32 = 65534;
const LOG_TAIL_BYTES: usize = 3000;

pub fn read_required_env(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run this program through make"))
}

/// A directory that the servers' user owns. It is deleted on drop.
pub struct TempDirectory(tempfile::TempDir);

impl Default for TempDirectory {
    fn default() -> Self {
        let directory = tempfile::tempdir_in(read_required_env("SNOWFLAKE_SCRATCH")).unwrap();
        chown_to_server_user(directory.path());
        Self(directory)
    }
}

impl TempDirectory {
    pub fn get_root(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.get_root().join(name)
    }

    /// Replaces the file atomically, because a server may be reading it. Returns its path.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let temp_path = self.join("write.tmp");
        let path = self.join(name);
        fs::write(&temp_path, content).unwrap();
        chown_to_server_user(&temp_path);
        fs::rename(temp_path, &path).unwrap();
        path
    }

    /// Like `write_file`, for a file that only its owner may read.
    pub fn write_private_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write_file(name, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    #[track_caller]
    pub fn read_file(&self, name: &str) -> String {
        match fs::read(self.join(name)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("could not read {name}: {error}"),
        }
    }

    /// Returns an empty string if the server has never started.
    pub(crate) fn read_log(&self) -> String {
        if self.join("log").exists() {
            self.read_file("log")
        } else {
            String::new()
        }
    }

    pub(crate) fn print_log_tail(&self, port: u16) {
        let log = self.read_log();
        let start = log.floor_char_boundary(log.len().saturating_sub(LOG_TAIL_BYTES));
        eprintln!(
            "--- log tail of the server on port {port}:\n{}",
            &log[start..]
        );
    }
}

fn chown_to_server_user(path: &Path) {
    if Uid::effective().is_root() {
        chown(path, Some(NOBODY_ID), Some(NOBODY_ID)).unwrap();
    }
}

/// Builds a command that runs as the servers' user, and is killed when its parent thread exits.
pub fn build_unprivileged_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("setpriv");
    if Uid::effective().is_root() {
        command.uid(NOBODY_ID).gid(NOBODY_ID);
    }
    command
        .args(["--pdeathsig", "KILL"])
        .arg(program)
        .current_dir("/");
    command
}

/// Runs `command`, asserts that it succeeds, and returns its standard output.
#[track_caller]
pub fn run_checked(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("could not run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?} failed:\n{stdout}{stderr}"
    );
    stdout.trim_end().to_owned()
}

/// Starts a server that appends to the log in `directory`. The server has a separate process group,
/// so it does not receive the terminal's SIGINT.
pub fn spawn_server(mut command: Command, directory: &TempDirectory) -> Child {
    type SpawnRequest = (Command, mpsc::Sender<Child>);
    // The parent-death signal is sent when the spawning thread exits. This thread never exits.
    static SPAWNER: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
        let (request_sender, request_receiver) = mpsc::channel::<SpawnRequest>();
        std::thread::spawn(move || {
            for (mut command, child_sender) in request_receiver {
                child_sender.send(command.spawn().unwrap()).unwrap();
            }
        });
        request_sender
    });
    let log_path = directory.join("log");
    let log = File::options()
        .create(true)
        .append(true)
        .open(log_path)
        .unwrap();
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .process_group(0);
    let (child_sender, child_receiver) = mpsc::channel();
    SPAWNER.send((command, child_sender)).unwrap();
    child_receiver.recv().unwrap()
}

/// Does nothing if the process has exited. To end a process of a server without failing the test,
/// use `Server::inject_process_exit`.
pub fn send_signal(pid: i32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid), signal);
}

pub fn list_child_pids(parent_pid: i32) -> Vec<i32> {
    let process_table = run_checked(Command::new("ps").args(["-e", "-o", "ppid=,pid="]));
    process_table
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter(|(ppid, _)| ppid.parse() == Ok(parent_pid))
        .map(|(_, pid)| pid.trim().parse().unwrap())
        .collect()
}

/// Returns a port below the kernel's ephemeral range, so it stays free while its server is stopped.
pub fn allocate_port() -> u16 {
    const MIN_PORT: u32 = 12_000;
    const PORT_COUNT: u32 = 20_000;
    static NEXT_INDEX: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..PORT_COUNT).into());
    loop {
        let index = NEXT_INDEX.fetch_add(1, Ordering::Relaxed);
        let port = (MIN_PORT + index % PORT_COUNT) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
