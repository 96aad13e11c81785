//! Inserts into a table whose key has each generator as its default.

use harness::{Session, run_checked};

use crate::chart::Panel;
use crate::measure::{
    Median, compute_percentile, measure_medians, measure_query_ms, print_table_header,
};
use crate::{Bench, Generator, wait_for_clock};

const ROW_COUNT: u32 = 1_000_000;

pub fn create_table(session: &mut Session, name: &str, generator: &Generator, constraint: &str) {
    let expression = &generator.expression;
    let key_type = session.query_text(&format!("SELECT pg_typeof({expression})"));
    session.execute(&format!(
        "DROP TABLE IF EXISTS {name};
         CREATE TABLE {name} (id {key_type} NOT NULL DEFAULT {expression} {constraint}, n int)"
    ));
}

/// Returns the statement that loads the file into the table `t`.
pub fn write_copy_file(bench: &Bench, row_count: u32) -> String {
    let path = bench.server.directory.join("rows");
    let path = path.display();
    bench.server.connect().execute(&format!(
        "COPY (SELECT generate_series(1, {row_count})) TO '{path}'"
    ));
    format!("COPY t (n) FROM '{path}'")
}

pub fn measure_bulk_inserts(bench: &Bench) -> Vec<Panel> {
    let mut session = bench.server.connect();
    let copy = write_copy_file(bench, ROW_COUNT);
    let insert = format!("INSERT INTO t (n) SELECT generate_series(1, {ROW_COUNT})");
    let print_row = |label: &str, unit: &str, medians: &[Median]| {
        let ratios: Vec<String> = medians[1..]
            .iter()
            .map(|median| median.format_ratio())
            .collect();
        println!(
            "| {label} | {:.0} {unit} | {} |",
            medians[0].value,
            ratios.join(" | ")
        );
    };

    print_table_header(
        "A million rows, and the ratio to snowflake's value, with its lowest and highest round",
        &format!("Workload | {}", bench.format_generator_names()),
    );
    let mut panels = Vec::new();
    for (label, sql, constraint) in [
        ("COPY, no index", &copy, ""),
        ("COPY, primary key", &copy, "PRIMARY KEY"),
        ("INSERT … SELECT, no index", &insert, ""),
        ("INSERT … SELECT, primary key", &insert, "PRIMARY KEY"),
    ] {
        let times = measure_medians(&bench.generators, 7, |generator| {
            create_table(&mut session, "t", generator, constraint);
            session.execute("CHECKPOINT");
            measure_query_ms(&mut session, sql)
        });
        print_row(label, "ms", &times);
        if sql == &copy {
            panels.push(Panel::new(
                &format!("{label}, ms per million rows"),
                &bench.generators,
                &times,
            ));
        }
    }
    for (label, size_query) in [
        (
            "WAL of COPY with a primary key",
            "SELECT pg_current_wal_insert_lsn() - 'START'",
        ),
        ("Size of the primary key", "SELECT pg_indexes_size('t')"),
    ] {
        let sizes = measure_medians(&bench.generators, 1, |generator| {
            create_table(&mut session, "t", generator, "PRIMARY KEY");
            let start_lsn = session.query_text("SELECT pg_current_wal_insert_lsn()");
            session.execute(&copy);
            session.query_i64(&size_query.replace("START", &start_lsn)) as f64 / 1e6
        });
        print_row(label, "MB", &sizes);
    }
    panels
}

/// One pgbench run mixes the two inserts at random, so both run under the same conditions.
pub fn measure_single_row_inserts(bench: &Bench) {
    let (server, mut session) = (&bench.server, bench.server.connect());
    print_table_header(
        "pgbench single-row inserts, in µs",
        "Clients | snowflake p50 | nextval p50 | snowflake p99 | nextval p99",
    );
    for client_count in [1, 8, 150] {
        let mut pgbench = server.build_command("pgbench");
        for (table, generator) in ["with_snowflake", "with_nextval"]
            .into_iter()
            .zip(&bench.generators)
        {
            create_table(&mut session, table, generator, "PRIMARY KEY");
            let script = format!("INSERT INTO {table} (n) VALUES (1)");
            pgbench
                .arg("-f")
                .arg(server.directory.write_file(table, script));
        }
        wait_for_clock(&mut session);
        pgbench.args([
            "-n",
            "-M",
            "prepared",
            "-T",
            "10",
            "-l",
            "-c",
            &client_count.to_string(),
        ]);
        run_checked(pgbench.arg(format!("--log-prefix=latencies-{client_count}")));

        let files = std::fs::read_dir(server.directory.get_root())
            .unwrap()
            .flatten();
        let mut names = files.map(|file| file.file_name().into_string().unwrap());
        let log_name = names
            .find(|name| name.starts_with(&format!("latencies-{client_count}.")))
            .unwrap();
        let mut latencies = [Vec::new(), Vec::new()];
        for line in server.directory.read_file(&log_name).lines() {
            let fields: Vec<&str> = line.split(' ').collect();
            latencies[usize::from(fields[3] == "1")].push(fields[2].parse().unwrap());
        }
        let [p50, p99] = [50, 99].map(|percent| {
            latencies
                .clone()
                .map(|samples| compute_percentile(samples, percent))
        });
        println!(
            "| {client_count} | {} | {} | {} | {} |",
            p50[0], p50[1], p99[0], p99[1]
        );
    }
}
