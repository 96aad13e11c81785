//! A server that Patroni manages, with ZooKeeper as its configuration store.

use std::fs;
use std::process::Child;

use nix::sys::signal::Signal;

use crate::os::{self, allocate_port, build_unprivileged_command, run_checked, send_signal};
use crate::server::PASSWORD;
use crate::{Server, Session, ZooKeeperAddress, read_pg_config, wait_for_value};

pub struct PatroniMember {
    pub name: String,
    /// Patroni starts and stops it. Its log also has Patroni's messages.
    pub server: Server,
    process: Option<Child>,
}

impl PatroniMember {
    /// The first member uses the data directory and the settings of the stopped `server`. A later
    /// member copies both from the leader.
    pub fn new(name: &str, server: Server, dcs: &ZooKeeperAddress, is_first: bool) -> Self {
        if is_first {
            server.write_settings();
        } else {
            fs::remove_dir_all(server.get_data_directory()).unwrap();
        }
        let api_address = format!("127.0.0.1:{}", allocate_port());
        let credentials = format!("{{username: postgres, password: '{}'}}", *PASSWORD);
        let config = format!(
            "
scope: test
namespace: {chroot}
name: {name}
restapi: {{listen: '{api_address}', connect_address: '{api_address}', authentication: {credentials}}}
zookeeper: {{hosts: ['127.0.0.1:{dcs_port}']}}
watchdog: {{mode: 'off'}}
bootstrap:
  dcs: {{ttl: 10, loop_wait: 1, retry_timeout: 4, maximum_lag_on_failover: 1000000000}}
postgresql:
  listen: 127.0.0.1:{port}
  connect_address: 127.0.0.1:{port}
  data_dir: {directory}/data
  bin_dir: {bin_directory}
  pgpass: {directory}/pgpass
  authentication: {{superuser: {credentials}, replication: {credentials}}}
  basebackup: [no-sync, checkpoint: fast]
",
            chroot = dcs.chroot,
            dcs_port = dcs.port,
            port = server.port,
            directory = server.directory.get_root().display(),
            bin_directory = read_pg_config("--bindir"),
        );
        server.directory.write_file("patroni.yml", config);
        Self {
            name: name.into(),
            server,
            process: None,
        }
    }

    pub fn start(&mut self) {
        // If the tests are killed, Patroni must stop its server, which is not its child process.
        let mut command = build_unprivileged_command("setpriv");
        command
            .args(["--pdeathsig", "TERM", "/usr/bin/patroni"])
            .arg(self.server.directory.join("patroni.yml"));
        self.process = Some(os::spawn_server(command, &self.server.directory));
    }

    /// Runs `patronictl COMMAND test ARGUMENTS --force`, and returns its output.
    #[track_caller]
    pub fn run_patronictl(&self, command: &str, arguments: &[&str]) -> String {
        run_checked(
            build_unprivileged_command("/usr/bin/patronictl")
                .env("HOME", self.server.directory.get_root())
                .arg("--config-file")
                .arg(self.server.directory.join("patroni.yml"))
                .args([command, "test"])
                .args(arguments)
                .arg("--force"),
        )
    }

    /// Waits until `sql` returns `t`, across restarts of the server.
    #[track_caller]
    pub fn wait_for_condition(&self, sql: &str) {
        let run_query = || Session::connect(&self.server.get_url("postgres"))?.try_query(sql);
        let _ = wait_for_value(sql, run_query, |result| result.as_deref() == Ok("t"));
    }

    /// Ends Patroni with SIGKILL, and its server with an immediate shutdown.
    pub fn kill(&mut self) {
        let Some(mut process) = self.process.take() else {
            return;
        };
        let _ = process.kill();
        let _ = process.wait();
        let pid_path = self.server.directory.join("data/postmaster.pid");
        let pid_file = fs::read_to_string(&pid_path).unwrap_or_default();
        if let Some(Ok(pid)) = pid_file.lines().next().map(str::parse) {
            send_signal(pid, Signal::SIGQUIT);
            crate::wait_until("postmaster exit", || !pid_path.exists());
        }
    }
}

impl Drop for PatroniMember {
    fn drop(&mut self) {
        self.kill();
    }
}
