//! A ZooKeeper server process.

use std::fmt;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::os::{self, TempDirectory, allocate_port, build_unprivileged_command};
use crate::{ZooKeeperAddress, run_in_parallel, wait_until};

/// The manifest of Debian's zookeeper.jar omits Netty libraries that TLS requires.
const JARS: [&str; 5] = [
    "zookeeper",
    "slf4j-simple",
    "netty-codec",
    "netty-resolver",
    "netty-transport-native-unix-common",
];

/// These options reduce startup time and memory use.
const JVM_OPTIONS: [&str; 5] = [
    "-Xmx128m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
];

/// Displays as a connect string.
pub struct ZooKeeper {
    directory: TempDirectory,
    pub address: ZooKeeperAddress,
    /// Additional lines of `zoo.cfg`, which take effect at the next start.
    pub extra_config: String,
    process: Option<Child>,
}

impl Default for ZooKeeper {
    /// Returns a stopped server.
    fn default() -> Self {
        Self {
            directory: TempDirectory::default(),
            address: ZooKeeperAddress {
                port: allocate_port(),
                chroot: String::new(),
            },
            extra_config: String::new(),
            process: None,
        }
    }
}

impl ZooKeeper {
    /// Returns a new, empty chroot on a server that all tests in this process share. This avoids
    /// a JVM start in tests that neither stop nor configure ZooKeeper.
    pub fn create_shared_chroot() -> ZooKeeperAddress {
        static SHARED_SERVER: LazyLock<ZooKeeper> = LazyLock::new(ZooKeeper::start_standalone);
        static CHROOT_COUNT: AtomicU32 = AtomicU32::new(0);
        let chroot = format!("/test-{}", CHROOT_COUNT.fetch_add(1, Ordering::Relaxed));
        SHARED_SERVER
            .address
            .connect()
            .set_data(&chroot, "")
            .unwrap();
        ZooKeeperAddress {
            port: SHARED_SERVER.address.port,
            chroot,
        }
    }

    pub fn start_standalone() -> Self {
        let mut server = Self::default();
        server.start();
        server
    }

    /// Starts three servers and waits for a quorum.
    pub fn start_ensemble() -> Vec<Self> {
        let peer_config: String = (1..=3)
            .map(|id| {
                format!(
                    "server.{id}=127.0.0.1:{}:{}\n",
                    allocate_port(),
                    allocate_port()
                )
            })
            .collect();
        run_in_parallel(1..=3, |id| {
            let mut server = Self::default();
            server.extra_config = format!("initLimit=100\nsyncLimit=20\n{peer_config}");
            server.directory.write_file("myid", id.to_string());
            server.start();
            server
        })
    }

    /// Configures an additional port for TLS connections, and returns it.
    pub fn add_tls_port(&mut self) -> u16 {
        let port = allocate_port();
        self.extra_config += &format!(
            "secureClientPort={port}\nsecureClientPortAddress=127.0.0.1\n\
             serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n"
        );
        port
    }

    /// Makes the server accept one user with SASL DIGEST-MD5, from its next start.
    pub fn set_sasl_user(&self, user: &str, password: &str) {
        let module = "org.apache.zookeeper.server.auth.DigestLoginModule";
        let config = format!("Server {{ {module} required user_{user}=\"{password}\"; }};\n");
        self.directory.write_file("jaas.conf", config);
    }

    pub fn start(&mut self) {
        // The minimum session timeout is two ticks, so tests can expire a session in 400 ms.
        let config = format!(
            "tickTime=200\nmaxSessionTimeout=600000\nmaxClientCnxns=0\nforceSync=no\n\
             preAllocSize=64\nadmin.enableServer=false\nclientPortAddress=127.0.0.1\n\
             clientPort={}\ndataDir={}\n{}",
            self.address.port,
            self.directory.get_root().display(),
            self.extra_config
        );
        let jar_paths = JARS.map(|name| format!("/usr/share/java/{name}.jar"));
        let mut command = build_unprivileged_command("java");
        let jaas_path = self.directory.join("jaas.conf");
        if jaas_path.exists() {
            command
                .arg(format!("-Djava.security.auth.login.config={}", jaas_path.display()))
                .arg("-Dzookeeper.authProvider.sasl=org.apache.zookeeper.server.auth.SASLAuthenticationProvider");
        }
        command
            .args(JVM_OPTIONS)
            .args(["-cp", &jar_paths.join(":")])
            .arg("org.apache.zookeeper.server.quorum.QuorumPeerMain")
            .arg(self.directory.write_file("zoo.cfg", config));
        self.process = Some(os::spawn_server(command, &self.directory));
        wait_until("ZooKeeper startup", || {
            let exit_status = self.process.as_mut().unwrap().try_wait().unwrap();
            assert_eq!(exit_status, None, "ZooKeeper exited during startup");
            self.query_role().is_some()
        });
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Deletes the snapshots and transaction logs. The server must be stopped.
    pub fn delete_data(&self) {
        std::fs::remove_dir_all(self.directory.join("version-2")).unwrap();
    }

    /// Copies the data of a stopped server, for `restore_backup`.
    pub fn create_backup(&self) {
        let mut command = build_unprivileged_command("cp");
        os::run_checked(command.current_dir(self.directory.get_root()).args([
            "-a",
            "version-2",
            "backup",
        ]));
    }

    /// The server must be stopped.
    pub fn restore_backup(&self) {
        self.delete_data();
        std::fs::rename(
            self.directory.join("backup"),
            self.directory.join("version-2"),
        )
        .unwrap();
    }

    /// Returns "standalone", "leader" or "follower", or `None` if the server is not serving.
    pub fn query_role(&self) -> Option<String> {
        self.query_statistic("Mode: ")
    }

    /// Returns the number of packets that the server has received since its start.
    pub fn count_requests(&self) -> u64 {
        self.query_statistic("Received: ").unwrap().parse().unwrap()
    }

    fn query_statistic(&self, prefix: &str) -> Option<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.address.port)).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(2))).ok()?;
        stream.write_all(b"srvr").ok()?;
        let mut response = String::new();
        stream.read_to_string(&mut response).ok()?;
        response
            .lines()
            .find_map(|line| line.strip_prefix(prefix))
            .map(String::from)
    }
}

impl fmt::Display for ZooKeeper {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.directory.print_log_tail(self.address.port);
        }
        self.kill();
    }
}
