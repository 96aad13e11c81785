//! Fixtures and assertions that several test directories use.

use std::fmt::Debug;
use std::fs;
use std::ops::RangeBounds;
use std::process::Command;
use std::sync::Mutex;

use harness::{Server, Session, get_project_path, read_pg_config, run_checked};

pub const SECOND_MS: i64 = 1000;
pub const HOUR_MS: i64 = 3600 * SECOND_MS;

pub const CURRENT_VERSION: &str = env!("CARGO_PKG_VERSION");

pub const DEFAULT_LAYOUT: &str = "epoch=1636560000000,time=41,datacenter=5,worker=5,sequence=12";
pub const TWITTER_LAYOUT: &str = "epoch=1288834974657,time=41,datacenter=5,worker=5,sequence=12";

pub const CONFIRM_IDENTITY: &str = "SELECT snowflake_confirm_identity()";
pub const SELECT_NEXT_ID: &str = "SELECT snowflake_next()";

/// Returns a stopped server with datacenter id 4 and worker id 10.
pub fn build_default_server() -> Server {
    Server::with_fixed_worker_id(10).with_setting("snowflake.datacenter_id", 4)
}

/// Starts the server of `build_default_server` and connects to it.
pub fn start_default_server() -> (Server, Session) {
    let server = build_default_server().start_with_extension();
    let session = server.connect();
    (server, session)
}

pub fn start_twitter_server() -> Server {
    build_default_server()
        .with_setting("snowflake.layout", "twitter")
        .start_with_extension()
}

/// Restarts a server that has a fixed worker id, as in "Changing the layout" in docs/operations.md.
pub fn change_layout_setting(server: &mut Server, layout: &str) {
    server.wait_for_status("state = 'ready'");
    server.stop();
    fs::remove_file(server.directory.join("data/snowflake.state")).unwrap();
    server.set_setting("snowflake.layout", layout);
    server.start();
}

/// Asserts that the database refuses to generate and decode, and names both layouts.
#[track_caller]
pub fn assert_layout_mismatch(session: &mut Session) {
    for sql in [SELECT_NEXT_ID, "SELECT snowflake_timestamp(1)"] {
        let substrings = [DEFAULT_LAYOUT, TWITTER_LAYOUT, "snowflake_layout"];
        session.assert_error(sql, "F0S04", &substrings);
    }
}

/// Creates the extension from the frozen script of `version`, under the name `installed_version`.
/// `make install` does not install these scripts.
pub fn create_frozen_extension(session: &mut Session, version: &str, installed_version: &str) {
    // No test may read the script while another writes it.
    static SCRIPT_LOCK: Mutex<()> = Mutex::new(());
    let source = get_project_path(&format!("sql/releases/snowflake--{version}.sql"));
    let share_directory = read_pg_config("--sharedir");
    let destination = format!("{share_directory}/extension/snowflake--{installed_version}.sql");
    let _guard = SCRIPT_LOCK.lock();
    fs::copy(source, destination).unwrap();
    session.execute(&format!(
        "CREATE EXTENSION snowflake VERSION '{installed_version}'"
    ));
}

pub fn create_extension_0_1_0(session: &mut Session) {
    create_frozen_extension(session, "0.1.0", "0.1.0");
}

/// Returns the directory of the packages that `tests/dependencies` lists for `language`.
pub fn install_dependencies(language: &str) -> String {
    run_checked(
        Command::new(get_project_path("scripts/test-dependencies"))
            .arg(language)
            .current_dir(get_project_path(".")),
    )
}

#[track_caller]
pub fn assert_in_range<T: PartialOrd + Debug>(value: T, range: impl RangeBounds<T> + Debug) {
    assert!(
        range.contains(&value),
        "expected a value in {range:?}, got {value:?}"
    );
}

#[track_caller]
pub fn assert_contains(text: &str, substring: &str) {
    assert!(
        text.contains(substring),
        "expected {substring:?} in:\n{text}"
    );
}

#[track_caller]
pub fn assert_not_contains(text: &str, substring: &str) {
    assert!(
        !text.contains(substring),
        "unexpected {substring:?} in:\n{text}"
    );
}

/// Asserts that the parser rejects a call of `function_name`, which takes one `internal` argument.
/// The SQLSTATE differs between minor releases of PostgreSQL, so a built-in function with the same
/// signature provides the expected value.
#[track_caller]
pub fn assert_internal_call_fails(session: &mut Session, function_name: &str, argument: &str) {
    let builtin_call = format!("SELECT textlike_support({argument})");
    let sqlstate = session
        .try_query(&builtin_call)
        .unwrap_err()
        .sqlstate
        .unwrap();
    session.assert_error(
        &format!("SELECT {function_name}({argument})"),
        &sqlstate,
        &[],
    );
}

/// Both servers must be stopped.
pub fn run_pg_upgrade(old_server: &Server, new_server: &Server) {
    new_server.write_settings();
    run_checked(
        new_server
            .build_command("pg_upgrade")
            .env_remove("PGHOST")
            .args(["--no-sync", "--old-bindir", &read_pg_config("--bindir")])
            .args(["--old-port", &old_server.port.to_string()])
            .args(["--new-port", &new_server.port.to_string()])
            .arg("--old-datadir")
            .arg(old_server.get_data_directory())
            .arg("--new-datadir")
            .arg(new_server.get_data_directory()),
    );
}
