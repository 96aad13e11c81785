//! Tests of the harness: a crash that a test did not inject fails that test.

use std::fs;

use harness::{LoadGenerator, Signal, send_signal};

use crate::support::start_default_server;

#[test]
#[should_panic(expected = "was terminated by signal 11")]
fn backend_crash_under_load_fails_test() {
    let (server, mut session) = start_default_server();
    let load = LoadGenerator::start(&server);
    let backend_pid = session.query_i64("SELECT pg_backend_pid()") as i32;
    send_signal(backend_pid, Signal::SIGSEGV);
    server.wait_for_log("reinitializing");
    load.finish();
}

#[test]
#[should_panic(expected = "exited with exit code 1")]
fn worker_exit_after_restart_fails_test() {
    let (mut server, _) = start_default_server();
    server.restart();
    let worker_pid = server.wait_for_worker_pid();
    send_signal(worker_pid, Signal::SIGTERM);
    server.wait_for_status(&format!("pid <> {worker_pid}"));
}

#[test]
#[should_panic(expected = "PANIC:  could not open file")]
fn postgres_panic_fails_test() {
    let (server, mut session) = start_default_server();
    fs::remove_file(server.directory.join("data/global/pg_control")).unwrap();
    // The result is either an error or a lost connection, depending on which arrives first.
    let _ = session.try_query("CHECKPOINT");
}

/// pgrx reports a Rust panic with this SQLSTATE.
#[test]
#[should_panic(expected = "XX000 ERROR:  simulated panic")]
fn internal_error_fails_test() {
    let (_server, mut session) = start_default_server();
    let sql = "DO $$ BEGIN RAISE 'simulated panic' USING ERRCODE = 'XX000'; END $$";
    session.assert_error(sql, "XX000", &[]);
}
