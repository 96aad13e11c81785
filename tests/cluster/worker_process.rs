//! The process of the background worker: its threads, and a server that cannot start it.

use std::fs::{self, File};

use harness::{Server, Signal, ZooKeeper};

use crate::support::assert_contains;

#[test]
fn only_main_thread_receives_signals() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let server = Server::with_zookeeper(&zookeeper).start_with_extension();
    let pid = server.wait_for_worker_pid();
    let masks: Vec<u64> = fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with(pid.to_string()))
        // An idle thread can exit at any time.
        .filter_map(|path| fs::read_to_string(path.join("status")).ok())
        .map(|status| {
            let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
            u64::from_str_radix(mask.unwrap().trim(), 16).unwrap()
        })
        .collect();
    assert!(!masks.is_empty(), "the background worker has one thread");
    for mask in masks {
        for signal in [
            Signal::SIGQUIT,
            Signal::SIGTERM,
            Signal::SIGHUP,
            Signal::SIGUSR1,
        ] {
            assert_eq!(mask >> (signal as i32 - 1) & 1, 1, "{signal} in {mask:x}");
        }
    }
}

#[test]
fn single_user_mode_fails_without_waiting_and_names_cause() {
    // A call that waited would exceed the statement timeout.
    let mut server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.wait_timeout", "1h")
        .with_setting("statement_timeout", "60s")
        .start_with_extension();
    server.stop();
    let script_path = server
        .directory
        .write_file("single.sql", "SELECT snowflake_next()\n");
    let output = server
        .build_command("postgres")
        .args(["--single", "-D", "data", "postgres"])
        .stdin(File::open(script_path).unwrap())
        .output()
        .unwrap();
    assert_contains(
        &String::from_utf8_lossy(&output.stderr),
        "does not run in single-user mode",
    );
}
