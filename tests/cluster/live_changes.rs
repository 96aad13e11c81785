//! Reloads that change the ids, the mode or the layout of a running server.

use harness::{LoadGenerator, Server, Signal, ZooKeeper, assert_unique};

use super::launch::wait_for_other_worker;
use super::measure_clock_lead_ms;
use crate::support::{
    DEFAULT_LAYOUT, HOUR_MS, SECOND_MS, SELECT_NEXT_ID, TWITTER_LAYOUT, assert_in_range,
};

#[test]
fn changed_ids_and_mode_keep_order_without_errors() {
    let connect_string = ZooKeeper::create_shared_chroot().to_string();
    let mut server = Server::with_fixed_worker_id(20)
        .with_setting("snowflake.datacenter_id", 9)
        .start_with_extension();
    let load = LoadGenerator::start(&server);
    let worker_pid = server.wait_for_worker_pid();
    // Each step lowers a field, so IDs would decrease within one millisecond.
    let steps = [
        (&[("worker_id", "10")][..], "worker_id = 10"),
        (&[("datacenter_id", "8")], "datacenter_id = 8"),
        (
            &[
                ("worker_id", ""),
                ("zookeeper", &connect_string),
                ("datacenter_id", "7"),
            ],
            "mode = 'zookeeper' AND datacenter_id = 7",
        ),
        (
            &[("datacenter_id", "6")],
            "mode = 'zookeeper' AND datacenter_id = 6",
        ),
        (
            &[
                ("worker_id", "0"),
                ("zookeeper", ""),
                ("datacenter_id", "5"),
            ],
            "mode = 'fixed' AND datacenter_id = 5",
        ),
    ];
    for (settings, expected_status) in steps {
        for (name, value) in settings {
            server.set_setting(&format!("snowflake.{name}"), value);
        }
        server.reload();
        server.wait_for_status(expected_status);
        load.wait_for_progress();
    }
    assert_unique([load.finish()]);
    assert_eq!(server.wait_for_worker_pid(), worker_pid);
}

#[test]
fn layout_changes_by_reload_until_first_id() {
    let mut server = Server::with_fixed_worker_id(1).start_with_extension();
    server.wait_for_status("state = 'ready' AND state_writes > 0");
    server.set_setting("snowflake.layout", "twitter");
    server.reload();
    server.wait_for_status(&format!("layout = '{TWITTER_LAYOUT}'"));
    let mut session = server.connect();
    session.assert_error(SELECT_NEXT_ID, "F0S04", &["snowflake_layout"]);
    session.execute("UPDATE snowflake_layout SET layout = 'twitter'");
    let check_new_id = |server: &Server| {
        let sql = "SELECT snowflake_timestamp(id) = snowflake_timestamp(id, 'twitter'),
                          snowflake_timestamp(id) BETWEEN now() - interval '1 s' AND now() + interval '1 min'
                   FROM snowflake_next() AS id";
        server.connect().assert_rows(sql, "t|t");
    };
    check_new_id(&server);

    server.set_setting("snowflake.layout", "default");
    server.reload();
    let is_rejected = format!(
        "state = 'degraded' AND layout = '{TWITTER_LAYOUT}' AND last_error LIKE '%{DEFAULT_LAYOUT}%'"
    );
    server.wait_for_status(&is_rejected);
    check_new_id(&server);

    let worker_pid = server.wait_for_worker_pid();
    server.inject_process_exit(worker_pid, Signal::SIGKILL);
    wait_for_other_worker(&server, worker_pid);
    server.wait_for_status(&is_rejected);
    check_new_id(&server);
}

#[test]
fn new_fixed_id_returns_to_corrected_clock() {
    let mut server = Server::with_fixed_worker_id(1)
        .with_clock_offset(48 * HOUR_MS)
        .start_with_extension();
    server.generate_id();
    server.set_clock_offset(0);
    assert_in_range(measure_clock_lead_ms(&server), 47 * HOUR_MS..);
    server.set_setting("snowflake.worker_id", 2);
    server.reload();
    server.wait_for_status("worker_id = 2");
    assert_in_range(measure_clock_lead_ms(&server), ..10 * SECOND_MS);
}
