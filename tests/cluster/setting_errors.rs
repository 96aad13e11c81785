//! Names and values that PostgreSQL ignores, and paths that would select another pool.

use harness::{LoadGenerator, Server, Signal, ZooKeeper, assert_unique, run_in_parallel};

use super::launch::wait_for_other_worker;
use crate::support::SELECT_NEXT_ID;

#[track_caller]
fn wait_for_error(server: &Server, state: &str, substring: &str) {
    server.wait_for_status(&format!(
        "state = '{state}' AND strpos(last_error, $${substring}$$) > 0"
    ));
}

#[test]
fn ignored_entry_blocks_generation_until_removed() {
    let cases = [
        (
            "snowflake.datacenter",
            "3",
            "name is snowflake.datacenter_id",
        ),
        (
            "snowflak.datacenter_id",
            "3",
            "name is snowflake.datacenter_id",
        ),
        ("snowflake.lease", "24 hours", "'24h'"),
        ("snowflake.lease", "30m", "'30min'"),
        ("snowflake.lease", "60", "from 2s to 7d"),
        ("snowflake.wait_timeout", "-1", "from 0 to 1d"),
        ("snowflake.check_identity", "disabled", "on or off"),
    ];
    run_in_parallel(cases, |(name, value, fix)| {
        let mut server = Server::with_fixed_worker_id(1)
            .with_setting(name, value)
            .start_with_extension();
        server
            .connect()
            .assert_error(SELECT_NEXT_ID, "F0S03", &[name, fix]);
        server.remove_setting(name);
        server.reload();
        server.wait_for_status("state = 'ready'");
    });
}

#[test]
fn corrected_name_takes_effect_at_reload_and_not_before() {
    let mut server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.datacenter", 3)
        .start_with_extension();
    server.remove_setting("snowflake.datacenter");
    server.set_setting("snowflake.datacenter_id", 3);
    server.write_settings();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "F0S03", &["snowflake.datacenter"]);

    // PostgreSQL skips a reload that has an unknown name without a prefix.
    server.set_setting("unknown_name", 1);
    server.reload();
    wait_for_error(&server, "blocked", "is not in effect");

    server.remove_setting("unknown_name");
    server.reload();
    server.wait_for_status("state = 'ready' AND datacenter_id = 3");
}

#[test]
fn command_line_and_included_files_are_checked() {
    let mut server =
        Server::with_fixed_worker_id(1).with_setting("include_if_exists", "included.conf");
    server.arguments = vec!["--snowflake.datacenter=3".into()];
    server = server.start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "F0S03", &["\"snowflake.datacenter\""]);
    server.arguments.clear();
    for path in ["data/included.conf", "data/postgresql.auto.conf"] {
        server
            .directory
            .write_file(path, "snowflake.max_lead = '5 sec'\n");
        server.restart();
        server
            .connect()
            .assert_error(SELECT_NEXT_ID, "F0S03", &["snowflake.max_lead", "'5s'"]);
        server.directory.write_file(path, "");
    }
}

#[test]
fn valid_spellings_and_overridden_entries_are_accepted() {
    let server = Server::with_fixed_worker_id(1)
        .with_setting("SnowFlake.Lease", "1.5 h")
        .with_setting("snowflake.wait_timeout", "45000")
        .with_setting("snowflake.max_lead", "invalid")
        .with_setting("snowflake.zookeeper_auth", "")
        .with_setting("app.datacenter_id", 3);
    server
        .directory
        .write_file("data/postgresql.auto.conf", "snowflake.max_lead = 2s\n");
    let server = server.start_with_extension();
    server.wait_for_status("state = 'ready'");
    server.connect().assert_rows(
        "LOAD 'snowflake'; SHOW snowflake.lease; SHOW snowflake.wait_timeout; SHOW snowflake.max_lead",
        "90min\n45s\n2s",
    );
}

#[test]
fn rejected_reload_keeps_settings_and_shows_error_until_corrected() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    // Without preloading, a new session shows the rejected value.
    let mut server = Server::with_zookeeper(&zookeeper)
        .with_preloading(true)
        .with_setting("snowflake.lease", "10min")
        .with_setting("include_if_exists", "included.conf")
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    server.set_setting("snowflake.lease", "24 hours");
    server.reload();
    wait_for_error(&server, "degraded", "'24h'");
    server
        .connect()
        .assert_rows("LOAD 'snowflake'; SHOW snowflake.lease", "10min");

    server.remove_setting("snowflake.lease");
    server.set_setting("snowflake.leas", "24h");
    server.reload();
    wait_for_error(&server, "degraded", "name is snowflake.lease");
    // The default of 1 h would have extended the lease.
    server.wait_for_status("lease_remaining BETWEEN '8 minutes' AND '11 minutes'");

    server.remove_setting("snowflake.leas");
    server
        .directory
        .write_file("data/included.conf", "\nsnowflake.lease = 24 hours\n");
    server.reload();
    wait_for_error(&server, "degraded", "line 2 could not be parsed");

    server
        .directory
        .write_file("data/included.conf", "snowflake.lease = 24h\n");
    server.reload();
    server.wait_for_status("state = 'ready' AND lease_remaining > '23 hours'");
    assert_unique([load.finish()]);
}

#[test]
fn misspelled_wait_timeout_keeps_earlier_value() {
    let mut zookeeper = ZooKeeper::start_standalone();
    let mut server = Server::with_zookeeper(&zookeeper)
        .with_setting("snowflake.lease", "2s")
        .with_setting("snowflake.wait_timeout", "0")
        .start_with_extension();
    server.generate_id();
    server.remove_setting("snowflake.wait_timeout");
    server.set_setting("snowflake.wait_timout", "0");
    server.reload();
    wait_for_error(&server, "degraded", "name is snowflake.wait_timeout");
    zookeeper.kill();
    server.wait_for_status("state = 'blocked'");
    // With the default of 30 s, the statement would be cancelled first.
    let sql = format!("SET statement_timeout = '20s'; {SELECT_NEXT_ID}");
    server.connect().assert_error(&sql, "58S01", &[]);
}

#[test]
fn restarted_worker_keeps_settings_from_before_rejected_reload() {
    let mut server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.datacenter_id", 3)
        .start_with_extension();
    server.wait_for_worker_pid();
    server.remove_setting("snowflake.datacenter_id");
    server.set_setting("snowflake.datacenter", 3);
    server.set_setting("snowflake.worker_id", 2);
    server.reload();
    wait_for_error(&server, "degraded", "name is snowflake.datacenter_id");
    // SIGKILL also resets shared memory.
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let worker_pid = server.wait_for_worker_pid();
        server.inject_process_exit(worker_pid, signal);
        wait_for_other_worker(&server, worker_pid);
        server.wait_for_status("state = 'degraded' AND (datacenter_id, worker_id) = (3, 1)");
        server.generate_id();
    }
    server.restart();
    wait_for_error(&server, "blocked", "name is snowflake.datacenter_id");
}

#[test]
fn stray_text_in_path_creates_no_pool() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let cases = [
        (
            format!("{zookeeper}/apps {zookeeper}/apps"),
            "/snowflake",
            "comma",
        ),
        (
            format!("{zookeeper}/apps?backup=host2"),
            "/snowflake",
            "no options",
        ),
        (zookeeper.to_string(), "/snowflake,", "contains \",\""),
        (zookeeper.to_string(), "\"/snowflake\"", "zookeeper_root"),
    ];
    run_in_parallel(cases, |(connect_string, root, cause)| {
        let server = Server::with_zookeeper(connect_string)
            .with_setting("snowflake.zookeeper_root", root)
            .start_with_extension();
        server
            .connect()
            .assert_error(SELECT_NEXT_ID, "F0S03", &[cause]);
    });
    assert_eq!(zookeeper.connect().list_children("/"), Ok(Vec::new()));
}
