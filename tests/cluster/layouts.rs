//! Custom layouts, and servers whose layout differs from a recorded one.

use harness::{Server, create_shared_pool, is_preloading_default, read_unix_ms};

use crate::support::{
    DEFAULT_LAYOUT, SECOND_MS, SELECT_NEXT_ID, TWITTER_LAYOUT, assert_in_range,
    assert_layout_mismatch,
};

#[test]
fn custom_layout_sets_field_widths_and_epoch() {
    let server = Server::with_fixed_worker_id(9)
        .with_setting("snowflake.datacenter_id", 100)
        .with_setting(
            "snowflake.layout",
            " Time=39, datacenter=7, epoch=2025/1/1,",
        )
        .start_with_extension();
    let mut session = server.connect();
    let start_ms = read_unix_ms();
    let id = session.generate_id();
    assert_eq!(((id >> 17) & 127, (id >> 12) & 31), (100, 9));
    session.assert_rows(
        &format!("SELECT datacenter_id FROM snowflake_decode({id})"),
        "100",
    );
    let created_at_ms = session.query_i64(&format!(
        "SELECT (extract(epoch FROM created_at) * 1000)::int8 FROM snowflake_decode({id})"
    ));
    assert_in_range(created_at_ms, start_ms..=read_unix_ms() + 6 * SECOND_MS);
    assert_eq!(
        server.get_status("layout_ends_at"),
        "2042-06-03 21:56:53.888+00"
    );
}

#[test]
fn layout_for_decoding_only_is_rejected_as_setting() {
    for (layout, cause) in [("time=42", "64 bits"), ("sonyflake", "unit is 10ms")] {
        let mut server = Server::with_fixed_worker_id(1).with_setting("snowflake.layout", layout);
        server.start();
        if is_preloading_default() {
            server.wait_for_log(cause);
        }
        server.connect().assert_error(
            "CREATE EXTENSION snowflake",
            "22S02",
            &["decoding only", cause],
        );
    }
}

#[test]
fn expired_layout_error_names_end_date() {
    let server = Server::with_fixed_worker_id(1)
        .with_setting("snowflake.layout", "time=30")
        .start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "55S03", &["2021-11-23", "snowflake.layout"]);
}

#[test]
fn layout_mismatch_with_store_blocks_generation() {
    let store = create_shared_pool();
    Server::with_store(&store)
        .start_with_extension()
        .generate_id();
    let server = Server::with_store(&store)
        .with_setting("snowflake.layout", "twitter")
        .start_with_extension();
    let substrings = [DEFAULT_LAYOUT, TWITTER_LAYOUT, "the store"];
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "F0S04", &substrings);
}

#[test]
fn state_file_and_database_reject_changed_layout() {
    let mut server = Server::with_fixed_worker_id(1).start_with_extension();
    server.generate_id();
    server.set_setting("snowflake.layout", "twitter");
    server.restart();
    assert_layout_mismatch(&mut server.connect());
    let mut new_database = server.create_database("new_database");
    new_database.execute("CREATE EXTENSION snowflake");
    let substrings = [DEFAULT_LAYOUT, TWITTER_LAYOUT, "snowflake.state"];
    new_database.assert_error(SELECT_NEXT_ID, "F0S04", &substrings);

    // These are the steps of "Changing the layout" in docs/operations.md.
    server.connect().execute(&format!(
        "UPDATE snowflake_layout SET layout = '{TWITTER_LAYOUT}'"
    ));
    server.stop();
    std::fs::remove_file(server.directory.join("data/snowflake.state")).unwrap();
    let restart_ms = read_unix_ms();
    server.start();
    let created_at_ms = server.connect().query_i64(
        "SELECT (extract(epoch FROM snowflake_timestamp(snowflake_next(), 'twitter')) * 1000)::int8",
    );
    assert_in_range(created_at_ms, restart_ms..read_unix_ms() + 60 * SECOND_MS);
}
