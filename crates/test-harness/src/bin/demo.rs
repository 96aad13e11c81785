//! `make run`: three servers claim worker ids from one ZooKeeper and insert rows concurrently.

use std::io::IsTerminal;

use harness::{Server, ZooKeeper, count_duplicates, run_checked, run_in_parallel};

const ROWS_PER_SERVER: u32 = 200_000;

fn main() {
    let zookeeper = ZooKeeper::start_standalone();
    println!("\nZooKeeper listens on {zookeeper}.");
    let servers = run_in_parallel(1..=3, |number| {
        Server::with_zookeeper(&zookeeper)
            .with_setting("cluster_name", format!("server{number}"))
            .start_with_extension()
    });

    let id_lists = run_in_parallel(&servers, |server| {
        let mut session = server.connect();
        session.execute(&format!(
            "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), item text);
             INSERT INTO orders (item)
             SELECT 'item ' || n FROM generate_series(1, {ROWS_PER_SERVER}) n"
        ));
        session
            .query_ids("SELECT array_agg(id) FROM orders")
            .unwrap()
    });

    for (number, server) in (1..).zip(&servers) {
        println!(
            "\nserver{number} has worker id {}. {}",
            server.get_status("worker_id"),
            server.get_url("postgres")
        );
        let query = "SELECT * FROM orders, snowflake_decode(id) ORDER BY id LIMIT 3";
        let mut psql = server.build_command("psql");
        println!(
            "{}",
            run_checked(psql.args(["-XP", "footer=off", "-c", query]))
        );
    }
    let ids = id_lists.concat();
    let id_count = ids.len();
    let duplicate_count = count_duplicates(ids);
    println!("\n{id_count} IDs, {duplicate_count} duplicates");
    assert_eq!(duplicate_count, 0);

    if std::io::stdin().is_terminal() {
        println!("\nThis is psql on server1. Try TABLE snowflake_workers; \\q stops all servers.");
        // This process ignores SIGINT, so that Ctrl-C only cancels the query in psql.
        ctrlc::set_handler(|| {}).unwrap();
        servers[0].build_command("psql").status().unwrap();
    }
}
