//! A PostgreSQL server with a private data directory, a port and an optional clock offset.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use nix::sys::signal::Signal;

use crate::crash_log::{LOG_LINE_PREFIX, find_unexpected_crashes};
use crate::os::{self, TempDirectory, build_unprivileged_command, run_checked, send_signal};
use crate::{
    Session, SqlError, is_postgres_address, is_preloading_default, sleep_ms, wait_for_value,
    wait_until,
};

/// The servers require a password because other users of the machine can connect to their ports.
pub(crate) static PASSWORD: LazyLock<String> =
    LazyLock::new(|| format!("{:032x}", fastrand::u128(..)));

static BIN_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| read_pg_config("--bindir").into());

/// Holds a data directory that each server copies, which is much faster than `initdb`.
static TEMPLATE: LazyLock<TempDirectory> = LazyLock::new(|| {
    let directory = TempDirectory::default();
    run_checked(
        build_unprivileged_command(BIN_DIRECTORY.join("initdb"))
            .args(["--username=postgres", "--auth=password", "--encoding=UTF8"])
            .args(["--no-locale", "--no-sync", "--wal-segsize=1", "--pwfile"])
            .arg(directory.write_file("password", &*PASSWORD))
            .arg(directory.join("data")),
    );
    directory
});

/// The value of LD_PRELOAD for a server with a clock offset.
static FAKETIME_LIBRARIES: LazyLock<String> = LazyLock::new(|| {
    let shim_path = compile_library(&TEMPLATE, include_str!("real_select.c"));
    format!(
        "{} /usr/$LIB/faketime/libfaketimeMT.so.1",
        shim_path.display()
    )
});

/// Compiles C source to a shared library in `directory`, and returns its path.
fn compile_library(directory: &TempDirectory, source: &str) -> PathBuf {
    let source_path = directory.write_file("preload.c", source);
    let library_path = directory.join("preload.so");
    run_checked(
        build_unprivileged_command("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([&library_path, &source_path]),
    );
    library_path
}

/// Returns the output of `$PG_CONFIG option`.
pub fn read_pg_config(option: &str) -> String {
    run_checked(Command::new(os::read_required_env("PG_CONFIG")).arg(option))
}

pub fn get_major_version() -> u32 {
    TEMPLATE
        .read_file("data/PG_VERSION")
        .trim()
        .parse()
        .unwrap()
}

/// Dropping a server stops it, and panics if it had a crash that the test did not inject.
pub struct Server {
    pub directory: TempDirectory,
    pub port: u16,
    settings: BTreeMap<String, String>,
    /// Additional `NAME=value` environment variables of the postmaster.
    pub environment: Vec<String>,
    /// Additional command-line arguments of the postmaster.
    pub arguments: Vec<String>,
    postmaster: Option<Child>,
    /// The processes whose exit does not fail the test.
    expected_exit_pids: Vec<i32>,
}

impl Default for Server {
    /// Returns a stopped server that has no `snowflake.*` setting.
    fn default() -> Self {
        let server = Self::without_data_directory();
        server.copy_data_directory_from(&TEMPLATE.join("data"));
        server
    }
}

impl Server {
    pub fn with_fixed_worker_id(worker_id: u32) -> Self {
        Self::default().with_setting("snowflake.worker_id", worker_id)
    }

    pub fn with_zookeeper(connect_string: impl Display) -> Self {
        Self::default().with_setting("snowflake.zookeeper", connect_string)
    }

    pub fn with_store(address: impl Display) -> Self {
        Self::default().with_store_address(address)
    }

    pub fn with_store_address(mut self, address: impl Display) -> Self {
        self.set_store(address);
        self
    }

    /// Replaces the store or the fixed worker id, at the next start or reload. The form of `address`
    /// determines the kind of store.
    pub fn set_store(&mut self, address: impl Display) {
        let [zookeeper, postgres] = ["snowflake.zookeeper", "snowflake.postgres"];
        for name in [zookeeper, postgres, "snowflake.worker_id"] {
            self.remove_setting(name);
        }
        let address = address.to_string();
        let is_postgres = is_postgres_address(&address);
        self.set_setting(if is_postgres { postgres } else { zookeeper }, address);
    }

    /// Overrides `SNOWFLAKE_TEST_PRELOAD`.
    pub fn with_preloading(self, is_preloaded: bool) -> Self {
        let libraries = if is_preloaded { "snowflake" } else { "" };
        self.with_setting("shared_preload_libraries", libraries)
    }

    fn without_data_directory() -> Self {
        Self {
            directory: TempDirectory::default(),
            port: os::allocate_port(),
            settings: BTreeMap::new(),
            environment: Vec::new(),
            arguments: Vec::new(),
            postmaster: None,
            expected_exit_pids: Vec::new(),
        }
        .with_preloading(is_preloading_default())
        .with_setting("listen_addresses", "127.0.0.1")
        .with_setting("unix_socket_directories", "")
        .with_setting("shared_buffers", "8MB")
        .with_setting("dynamic_shared_memory_type", "mmap")
        // A standby can connect after the checkpoints of later base backups.
        .with_setting("wal_keep_size", "64MB")
        .with_setting("timezone", "UTC")
        .with_setting("log_line_prefix", LOG_LINE_PREFIX)
        // The extension syncs its state file regardless of this setting.
        .with_setting("fsync", "off")
    }

    pub(crate) fn copy_data_directory_from(&self, source: &Path) {
        let mut command = build_unprivileged_command("cp");
        run_checked(command.arg("-a").args([source, &self.get_data_directory()]));
    }

    fn clone_settings(&self) -> Self {
        let mut clone = Self::without_data_directory();
        clone.settings.clone_from(&self.settings);
        clone
    }

    /// Returns a stopped clone made with `cp -a`. This server must be stopped or suspended.
    pub fn clone_with_cp(&self) -> Self {
        let clone = self.clone_settings();
        clone.copy_data_directory_from(&self.get_data_directory());
        // The file exists only if this server is suspended.
        let _ = fs::remove_file(clone.directory.join("data/postmaster.pid"));
        clone
    }

    /// Returns a stopped clone made with `pg_basebackup`. With the option `-R`, it is a standby.
    pub fn clone_with_basebackup(&self, options: &[&str]) -> Self {
        let clone = self.clone_settings();
        run_checked(
            self.build_command("pg_basebackup")
                .args(["--checkpoint=fast", "--no-sync", "--pgdata"])
                .arg(clone.get_data_directory())
                .args(options),
        );
        clone
    }

    pub fn get_data_directory(&self) -> PathBuf {
        self.directory.join("data")
    }

    pub fn with_setting(mut self, name: &str, value: impl Display) -> Self {
        self.set_setting(name, value);
        self
    }

    /// Takes effect at the next start or reload.
    pub fn set_setting(&mut self, name: &str, value: impl Display) {
        self.settings.insert(name.into(), value.to_string());
    }

    /// Takes effect at the next start or reload.
    pub fn remove_setting(&mut self, name: &str) {
        self.settings.remove(name);
    }

    pub fn with_clock_offset(self, offset_ms: i64) -> Self {
        self.set_clock_offset(offset_ms);
        self
    }

    /// Sets the server's clock relative to the host's. The first call must precede `start`.
    pub fn set_clock_offset(&self, offset_ms: i64) {
        let offset_seconds = offset_ms as f64 / 1000.0;
        self.directory
            .write_file("clock", format!("{offset_seconds:+.3}\n"));
    }

    /// Replaces functions of the C library with those in `source`. A clock offset overrides this.
    pub fn with_preloaded_source(self, source: &str) -> Self {
        compile_library(&self.directory, source);
        self
    }

    pub fn write_settings(&self) {
        let mut config = format!("port = {}\n", self.port);
        for (name, value) in &self.settings {
            let escaped_value = value.replace('\\', "\\\\").replace('\'', "''");
            config += &format!("{name} = '{escaped_value}'\n");
        }
        self.directory.write_file("data/postgresql.conf", config);
    }

    /// Starts the server, and creates the extension unless it exists or the server is a standby.
    pub fn start_with_extension(mut self) -> Self {
        self.start();
        let mut session = self.connect();
        if session.query_text("SELECT pg_is_in_recovery()") == "f" {
            session.execute("CREATE EXTENSION IF NOT EXISTS snowflake");
        }
        self
    }

    /// Returns when the server accepts connections. The background worker may not be ready yet.
    pub fn start(&mut self) {
        assert!(self.postmaster.is_none(), "the server is already running");
        self.write_settings();
        let mut command = build_unprivileged_command("env");
        // libpq looks for passwords and certificates there.
        command.env("HOME", self.directory.get_root());
        let library_path = self.directory.join("preload.so");
        if library_path.exists() {
            command.arg(format!("LD_PRELOAD={}", library_path.display()));
        }
        let clock_path = self.directory.join("clock");
        if clock_path.exists() {
            command
                .arg(format!("LD_PRELOAD={}", *FAKETIME_LIBRARIES))
                .arg(format!("FAKETIME_TIMESTAMP_FILE={}", clock_path.display()))
                .args([
                    "FAKETIME_NO_CACHE=1",
                    "DONT_FAKE_MONOTONIC=1",
                    "NO_FAKE_STAT=1",
                ]);
        }
        command
            .args(&self.environment)
            .arg(BIN_DIRECTORY.join("postgres"))
            .args(&self.arguments)
            .arg("-D")
            .arg(self.get_data_directory());
        let mut postmaster = os::spawn_server(command, &self.directory);
        // The interval is short because the benchmark measures from the first connection.
        while Session::connect(&self.get_url("postgres")).is_err() {
            let exit_status = postmaster.try_wait().unwrap();
            assert_eq!(exit_status, None, "the postmaster exited during startup");
            sleep_ms(2);
        }
        self.postmaster = Some(postmaster);
        // The dynamic loader only warns, and the server would run with the host's clock.
        let log = self.read_log();
        assert!(
            !log.contains("cannot be preloaded"),
            "libfaketime is not installed"
        );
    }

    pub fn is_running(&self) -> bool {
        self.postmaster.is_some()
    }

    /// Performs a fast shutdown.
    #[track_caller]
    pub fn stop(&mut self) {
        self.stop_with_signal(Signal::SIGINT);
    }

    /// Performs a smart shutdown, which waits for every session to end.
    #[track_caller]
    pub fn stop_smart(&mut self) {
        self.stop_with_signal(Signal::SIGTERM);
    }

    #[track_caller]
    fn stop_with_signal(&mut self, signal: Signal) {
        send_signal(self.get_postmaster_pid(), signal);
        let postmaster = self.postmaster.as_mut().unwrap();
        let exit_status = wait_for_value(
            "postmaster exit",
            || postmaster.try_wait().unwrap(),
            Option::is_some,
        );
        self.postmaster = None;
        assert_eq!(exit_status.unwrap().code(), Some(0), "postmaster exit code");
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn reload(&self) {
        self.write_settings();
        send_signal(self.get_postmaster_pid(), Signal::SIGHUP);
    }

    /// Sends SIGKILL to every process. All are suspended first, so none observes another's exit.
    pub fn kill(&mut self) {
        self.signal_all_processes(Signal::SIGSTOP);
        let child_pids = os::list_child_pids(self.get_postmaster_pid());
        for pid in &child_pids {
            send_signal(*pid, Signal::SIGKILL);
        }
        send_signal(self.get_postmaster_pid(), Signal::SIGKILL);
        self.postmaster.take().unwrap().wait().unwrap();
        // A zombie process has no mappings, so it is no longer attached to the shared memory.
        let has_exited = |pid| {
            fs::read(format!("/proc/{pid}/maps"))
                .unwrap_or_default()
                .is_empty()
        };
        wait_until("exit of all child processes", || {
            child_pids.iter().all(has_exited)
        });
    }

    /// Ends one backend or background worker with `signal`. Its exit does not fail the test.
    pub fn inject_process_exit(&mut self, pid: i32, signal: Signal) {
        self.expect_process_exit(pid);
        send_signal(pid, signal);
    }

    /// Declares that the exit of process `pid` is not a crash.
    pub fn expect_process_exit(&mut self, pid: i32) {
        self.expected_exit_pids.push(pid);
    }

    pub fn signal_all_processes(&self, signal: Signal) {
        send_signal(self.get_postmaster_pid(), signal);
        for pid in os::list_child_pids(self.get_postmaster_pid()) {
            send_signal(pid, signal);
        }
    }

    fn get_postmaster_pid(&self) -> i32 {
        self.postmaster
            .as_ref()
            .expect("the server is stopped")
            .id() as i32
    }

    pub fn get_url(&self, database: &str) -> String {
        format!(
            "postgresql://postgres:{}@127.0.0.1:{}/{database}",
            *PASSWORD, self.port
        )
    }

    /// Connects to the database `postgres`, and retries during crash recovery.
    #[track_caller]
    pub fn connect(&self) -> Session {
        let mut session = None;
        let try_connect = || {
            session = Some(Session::connect(&self.get_url("postgres"))?);
            Ok::<(), SqlError>(())
        };
        let _ = wait_for_value("a connection", try_connect, Result::is_ok);
        session.unwrap()
    }

    /// Creates an empty database and connects to it.
    pub fn create_database(&self, name: &str) -> Session {
        self.connect().execute(&format!("CREATE DATABASE {name}"));
        Session::connect(&self.get_url(name)).unwrap()
    }

    /// Builds a command whose `PG*` variables refer to this server. `program` is the name of a
    /// PostgreSQL program, or an absolute path.
    pub fn build_command(&self, program: &str) -> Command {
        let mut command = build_unprivileged_command(BIN_DIRECTORY.join(program));
        command
            .env("PGHOST", "127.0.0.1")
            .env("PGPORT", self.port.to_string())
            .env("PGUSER", "postgres")
            .env("PGPASSWORD", &*PASSWORD)
            .env("HOME", self.directory.get_root())
            .current_dir(self.directory.get_root());
        command
    }

    /// Runs `script` in `psql`, asserts that it succeeds, and returns the output.
    #[track_caller]
    pub fn run_psql(&self, database: &str, script: &str) -> String {
        run_checked(
            self.build_command("psql")
                .args(["-X", "-v", "ON_ERROR_STOP=1", "-d", database, "-f"])
                .arg(self.directory.write_file("script.sql", script)),
        )
    }

    #[track_caller]
    pub fn generate_id(&self) -> i64 {
        self.connect().generate_id()
    }

    /// Selects `columns` from `snowflake_status`.
    #[track_caller]
    pub fn get_status(&self, columns: &str) -> String {
        self.connect()
            .query_text(&format!("SELECT {columns} FROM snowflake_status"))
    }

    /// Waits until `snowflake_status` satisfies the SQL `condition`. On timeout, panics with the
    /// last status row.
    #[track_caller]
    pub fn wait_for_status(&self, condition: &str) {
        let sql = format!("SELECT {condition}, to_json(status) FROM snowflake_status AS status");
        let mut session = self.connect();
        wait_for_value(
            condition,
            || session.query_text(&sql),
            |row| row.starts_with("t|"),
        );
    }

    /// Waits until the server can generate IDs, and returns the PID of its background worker.
    #[track_caller]
    pub fn wait_for_worker_pid(&self) -> i32 {
        self.wait_for_status("state IN ('ready', 'degraded')");
        self.get_status("pid").parse().unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, substring: &str) {
        wait_until(&format!("{substring:?} in the server log"), || {
            self.read_log().contains(substring)
        });
    }

    pub fn read_log(&self) -> String {
        self.directory.read_log()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut crashes = Vec::new();
        if let Some(postmaster) = &mut self.postmaster
            && let Ok(Some(exit_status)) = postmaster.try_wait()
        {
            crashes.push(format!("the postmaster exited ({exit_status})"));
            self.postmaster = None;
        }
        if self.postmaster.is_some() {
            self.signal_all_processes(Signal::SIGCONT);
            // An immediate shutdown frees the shared memory, which SIGKILL does not.
            send_signal(self.get_postmaster_pid(), Signal::SIGQUIT);
            let _ = self.postmaster.take().unwrap().wait();
        }
        let log = self.read_log();
        let crash_lines = find_unexpected_crashes(&log, &self.expected_exit_pids);
        crashes.extend(crash_lines.into_iter().map(String::from));

        if std::thread::panicking() {
            self.directory.print_log_tail(self.port);
        } else if !crashes.is_empty() {
            self.directory.print_log_tail(self.port);
            panic!("unexpected server crash:\n{}", crashes.join("\n"));
        }
    }
}
