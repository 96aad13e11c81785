//! A state file or store node that is missing, corrupt, unwritable or in a newer format.

use std::fs;

use harness::{
    LoadGenerator, Server, assert_increasing, assert_precedes, assert_unique, create_shared_pool,
    decode_worker_id, wait_for_value,
};

use super::{SINGLE_WORKER_LAYOUT, build_server_with_short_session_timeout};
use crate::support::{SECOND_MS, SELECT_NEXT_ID};

const STATE_FILE: &str = "data/snowflake.state";

type Corruption = fn(&str) -> String;

const CORRUPTIONS: [Corruption; 4] = [
    |_| String::new(),
    |content| content[..content.len() / 2].into(),
    |content| content.replace("mark=2", "mark=1"),
    |content| content.replace("format=1", "format=2"),
];

fn corrupt_state_file(server: &Server, corruption: Corruption) {
    let content = server.directory.read_file(STATE_FILE);
    server
        .directory
        .write_file(STATE_FILE, corruption(&content));
}

#[test]
fn missing_or_corrupt_state_file_triggers_new_claim() {
    let store = create_shared_pool();
    let mut server = build_server_with_short_session_timeout(&store)
        .with_setting("snowflake.layout", SINGLE_WORKER_LAYOUT)
        .with_clock_offset(0)
        .start_with_extension();
    let mut id_lists = vec![LoadGenerator::start(&server).finish()];
    let faults = CORRUPTIONS.map(Some).into_iter().chain([None]);
    for (round, fault) in (1..).zip(faults) {
        server.kill();
        match fault {
            Some(corruption) => corrupt_state_file(&server, corruption),
            None => server.delete_state_file(),
        }
        server.set_clock_offset(round * -10 * SECOND_MS);
        server.start();
        server.wait_for_status("claims = 1");
        id_lists.push(LoadGenerator::start(&server).stop().ids);
    }
    let warning_count = server
        .read_log()
        .matches("state file is unreadable")
        .count();
    assert_eq!(warning_count, CORRUPTIONS.len());
    for [earlier_ids, later_ids] in id_lists.array_windows() {
        assert_precedes(earlier_ids, later_ids);
    }
    assert_unique(id_lists);
}

#[test]
fn corrupt_state_file_blocks_fixed_id_until_deleted() {
    let mut server = Server::with_fixed_worker_id(1).start_with_extension();
    for corruption in CORRUPTIONS {
        let previous_id = server.generate_id();
        server.kill();
        corrupt_state_file(&server, corruption);
        server.start();
        let substrings = ["snowflake.state", "delete the file"];
        server
            .connect()
            .assert_error(SELECT_NEXT_ID, "58S04", &substrings);
        server.delete_state_file();
        server.wait_for_status("state = 'ready'");
        assert_increasing(&[previous_id, server.generate_id()]);
    }
}

#[test]
fn unwritable_state_file_blocks_generation_until_writable() {
    let server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.max_lead", 0)
        .with_setting("snowflake.wait_timeout", "200ms")
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    // A directory at the path of the temporary file makes every write fail.
    let blocker_path = server.directory.join("data/pgsql_tmp.snowflake");
    let _ = wait_for_value(
        "the end of a write",
        || fs::create_dir(&blocker_path),
        Result::is_ok,
    );
    server.wait_for_status("state = 'blocked' AND failed_calls > 0");
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S05", &["snowflake.state"]);
    fs::remove_dir(blocker_path).unwrap();
    load.wait_for_progress();
    assert_unique([load.stop().ids]);
}

#[test]
fn file_system_without_directory_sync_generates_ids() {
    let server = Server::with_fixed_worker_id(1)
        .with_preloaded_source(include_str!("fsync_einval.c"))
        .start_with_extension();
    assert_unique([LoadGenerator::start(&server).finish()]);
    assert_eq!(server.get_status("state, last_error"), "ready|");
}

#[test]
fn worker_id_with_unreadable_node_is_not_claimed() {
    let store = create_shared_pool();
    let mut editor = store.connect();
    editor.set_data("slot-0-0", "corrupt");
    editor.set_data("slot-0-1", "format=2\n");
    editor.set_data("unrelated", "");
    let server = Server::with_store(&store)
        .with_setting("snowflake.layout", "datacenter=9,worker=1")
        .start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S03", &["slot-0-0"]);

    editor.delete_node("slot-0-0");
    server.wait_for_status("state = 'ready'");
    assert_eq!(decode_worker_id(server.generate_id()), 0);
    server.wait_for_log("format 2");
    assert_eq!(editor.get_data("slot-0-1"), "format=2\n");
}

#[test]
fn corrupt_slot_node_triggers_new_claim() {
    let store = create_shared_pool();
    let server = Server::with_store(&store)
        .with_setting("snowflake.lease", "9s")
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    let worker_id = decode_worker_id(server.generate_id());
    let slot_name = format!("slot-0-{worker_id}");
    store.connect().set_data(&slot_name, "corrupt");
    server.wait_for_status(&format!("state = 'ready' AND worker_id <> {worker_id}"));
    assert_unique([load.finish()]);
}

#[test]
fn unreadable_layout_node_blocks_claims() {
    let store = create_shared_pool();
    store.connect().set_data("layout", "format=2\n");
    let server = Server::with_store(&store).start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S03", &["format 2", "upgrade"]);
}
