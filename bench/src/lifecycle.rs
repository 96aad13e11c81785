//! The latency of the first ID after startup, and the activity of an idle server.

use harness::{Server, StoreKind, ZooKeeper, sleep_ms};

use crate::measure::{
    measure_medians, measure_ms, measure_query_ms, print_table_header, read_memory_mb,
};

pub fn measure_startup(zookeeper: &ZooKeeper) {
    print_table_header(
        "From the first connection to the first ID, with no preloading",
        "Start | ms",
    );
    for (mode, server) in [
        ("ZooKeeper", Server::with_zookeeper(zookeeper)),
        (
            "PostgreSQL store",
            Server::with_store(StoreKind::Postgres.create_shared_pool()),
        ),
        ("Fixed id", Server::with_fixed_worker_id(1)),
    ] {
        let mut server = server.with_preloading(false).start_with_extension();
        server.generate_id();
        let stop_methods: [fn(&mut Server); 2] = [Server::stop, Server::kill];
        let medians = measure_medians(&stop_methods, 5, |stop_server| {
            stop_server(&mut server);
            server.start();
            measure_ms(|| _ = server.generate_id())
        });
        println!("| {mode}, after a shutdown | {:.1} |", medians[0].value);
        println!("| {mode}, after `kill -9` | {:.1} |", medians[1].value);
    }
}

/// A server is idle after one minute with no call. This measures the following minute.
pub fn measure_idle_server(zookeeper: &ZooKeeper) {
    let server = Server::with_zookeeper(zookeeper).start_with_extension();
    let mut session = server.connect();
    session.generate_id();
    let read_counters = || {
        ["state_writes", "renewals"].map(|column| server.get_status(column).parse::<u64>().unwrap())
    };
    sleep_ms(65_000);
    let before = read_counters();
    sleep_ms(65_000);
    let after = read_counters();
    let first_id_ms = measure_query_ms(&mut session, "SELECT snowflake_next()");
    let private_memory_mb = read_memory_mb(server.get_status("pid").parse().unwrap(), "RssAnon");

    print_table_header("An idle server", "Measure | Value");
    println!("| State-file writes in 65 s | {} |", after[0] - before[0]);
    println!("| Renewals in 65 s | {} |", after[1] - before[1]);
    println!("| The next ID, ms | {first_id_ms:.1} |");
    println!(
        "| State-file writes for that ID | {} |",
        read_counters()[0] - after[0]
    );
    println!("| The background worker's private memory, MB | {private_memory_mb:.1} |");
}
