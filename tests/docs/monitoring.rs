//! The files in monitoring/ with the real postgres_exporter and promtool, and the readiness query.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use harness::{
    Proxy, ProxyMode, Server, TempDirectory, ZooKeeper, allocate_port, build_unprivileged_command,
    find_code_blocks, get_project_path, read_project_file, read_unix_ms, run_checked,
    wait_for_value,
};

use crate::support::{SECOND_MS, SELECT_NEXT_ID, assert_contains, build_default_server};

const PAGE: &str = "docs/monitoring.md";

struct Exporter {
    process: Child,
    port: u16,
}

impl Exporter {
    /// Connects as a role with no privileges.
    fn start(server: &Server) -> Self {
        let port = allocate_port();
        let queries = read_project_file("monitoring/queries.yaml");
        let process = build_unprivileged_command("prometheus-postgres-exporter")
            .env(
                "DATA_SOURCE_NAME",
                server.get_url("postgres?sslmode=disable&role=exporter"),
            )
            .args(["--disable-default-metrics", "--disable-settings-metrics"])
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .args(["--log.level=error", "--extend.query-path"])
            .arg(server.directory.write_file("queries.yaml", queries))
            .spawn()
            .unwrap();
        Self { process, port }
    }

    /// Returns the lines about the extension's metrics, and asserts that no query has failed.
    fn scrape(&self) -> String {
        let connect = || TcpStream::connect(("127.0.0.1", self.port));
        let mut stream = wait_for_value("the exporter", connect, Result::is_ok).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert_contains(&response, "\npg_exporter_last_scrape_error 0\n");
        let lines = response.lines().filter(|line| line.contains("snowflake_"));
        lines.map(|line| format!("{line}\n")).collect()
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn start_monitored_server(server: Server) -> (Server, Exporter) {
    let server = server.start_with_extension();
    server.connect().execute("CREATE ROLE exporter");
    server.wait_for_status("state = 'ready'");
    let exporter = Exporter::start(&server);
    (server, exporter)
}

/// Returns each series of a scrape with its value.
fn parse_samples(scrape: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = scrape.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.rsplit_once(' ').unwrap())
}

/// Asserts which alerts fire after 20 minutes. `series` has values in the notation of promtool.
#[track_caller]
fn assert_alerts_of_series(series: &[(&str, String)], expected: &[&str]) {
    let inputs: Vec<String> = series
        .iter()
        .map(|(series, values)| format!("{{series: '{series}', values: '{values}'}}"))
        .collect();
    let samples: Vec<String> = expected
        .iter()
        .map(|name| format!(r#"{{labels: '{{alertname="{name}"}}', value: 1}}"#))
        .collect();
    let test = format!(
        r#"
        rule_files: ['{}']
        tests:
          - interval: 1m
            input_series: [{}]
            promql_expr_test:
              - expr: group by (alertname) (ALERTS{{alertstate="firing"}})
                eval_time: 20m
                exp_samples: [{}]"#,
        get_project_path("monitoring/alerts.yaml").display(),
        inputs.join(", "),
        samples.join(", ")
    );
    let directory = TempDirectory::default();
    let path = directory.write_file("test.yaml", test);
    run_checked(Command::new("promtool").args(["test", "rules"]).arg(path));
}

/// Asserts which alerts fire if the values of `earlier` are followed by those of `later`, which then
/// stay constant. Counters change near the end, so that a rate is positive.
#[track_caller]
fn assert_alerts(earlier: &str, later: &str, expected: &[&str]) {
    let series: Vec<_> = parse_samples(later)
        .map(|(series, value)| {
            let earlier_sample = parse_samples(earlier).find(|sample| sample.0 == series);
            let values = match earlier_sample {
                Some((_, start)) if series.contains("_total") => {
                    format!("{start}+0x18 {value}+0x1")
                }
                _ => format!("{value} ").repeat(21).trim_end().into(),
            };
            (series, values)
        })
        .collect();
    assert_alerts_of_series(&series, expected);
}

/// Runs the manual's readiness command.
fn is_ready(server: &Server) -> bool {
    let page = read_project_file(PAGE);
    let (_, section) = page.split_once("## Readiness").unwrap();
    let query = find_code_blocks(section, "sql").concat();
    server.directory.write_file("readiness.sql", query);
    let mut command = server.build_command("/bin/sh");
    command.args(["-c", &find_code_blocks(section, "sh").concat()]);
    command.status().unwrap().success()
}

#[test]
fn metrics_and_alerts_follow_store_outage() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let proxy = Proxy::start(&zookeeper);
    let (mut server, exporter) = start_monitored_server(
        Server::with_zookeeper(&proxy)
            .with_clock_offset(0)
            .with_setting("snowflake.session_timeout", "2s")
            // A query that waits for the store is canceled, which fails the scrape.
            .with_setting("statement_timeout", "30s")
            .with_setting("snowflake.wait_timeout", "10min"),
    );
    let healthy = exporter.scrape();
    assert_alerts(&healthy, &healthy, &[]);
    assert!(is_ready(&server));
    let path = server.directory.write_file("metrics", &healthy);
    run_checked(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(File::open(path).unwrap()),
    );
    let page = read_project_file(PAGE);
    let names = parse_samples(&healthy).map(|(series, _)| series.split('{').next().unwrap());
    let (_, metric_table) = page.split_once("| Metric |").unwrap();
    let first_cells = metric_table
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.split('|').nth(1));
    let documented_names = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    assert_eq!(
        BTreeSet::from_iter(names),
        BTreeSet::from_iter(documented_names)
    );

    proxy.set_mode(ProxyMode::DropPackets);
    // The server has not noticed the outage yet.
    exporter.scrape();
    server.wait_for_status("state = 'degraded'");
    let lease_ms = server.connect().query_i64(
        "SELECT (extract(epoch FROM lease_remaining) * 1000)::int8 FROM snowflake_status",
    );
    server.set_clock_offset(lease_ms - 300 * SECOND_MS);
    let expected = ["SnowflakeDegraded", "SnowflakeLeaseExpiring"];
    assert_alerts(&healthy, &exporter.scrape(), &expected);
    assert!(is_ready(&server));

    server.set_clock_offset(lease_ms + 60 * SECOND_MS);
    server.wait_for_status("state = 'blocked'");
    assert_alerts(&healthy, &exporter.scrape(), &["SnowflakeBlocked"]);
    assert!(!is_ready(&server));
    server.set_setting("snowflake.wait_timeout", "100ms");
    server.reload();
    server.wait_for_status("current_setting('snowflake.wait_timeout') = '100ms'");
    server.connect().assert_error(SELECT_NEXT_ID, "58S01", &[]);
    let expected = ["SnowflakeBlocked", "SnowflakeCallsFailing"];
    assert_alerts(&healthy, &exporter.scrape(), &expected);
}

#[test]
fn fixed_id_standby_has_no_alert_and_layout_mismatch_has_one() {
    let (server, exporter) = start_monitored_server(build_default_server());
    let healthy = exporter.scrape();
    assert_alerts(&healthy, &healthy, &[]);

    let standby = server.clone_with_basebackup(&["-R"]).start_with_extension();
    standby.wait_for_status("state = 'blocked'");
    assert_alerts("", &Exporter::start(&standby).scrape(), &[]);
    assert!(!is_ready(&standby));

    server
        .connect()
        .execute("UPDATE snowflake_layout SET layout = 'twitter'");
    assert_alerts(&healthy, &exporter.scrape(), &["SnowflakeBlocked"]);
    assert!(!is_ready(&server));

    let series: Vec<_> = parse_samples(&healthy)
        .map(|(series, value)| (series, format!("{value} {value} stale")))
        .collect();
    assert_alerts_of_series(&series, &["SnowflakeMetricsMissing"]);
}

#[test]
fn full_datacenter_and_end_of_layout_have_alerts() {
    let zookeeper = ZooKeeper::create_shared_chroot();
    let epoch_ms = read_unix_ms() - 1_000_000;
    // It has two worker ids, and ends after 199 days.
    let layout = format!("epoch={epoch_ms},time=34,datacenter=5,worker=1,sequence=12");
    let start_server = || {
        start_monitored_server(
            Server::with_zookeeper(&zookeeper).with_setting("snowflake.layout", &layout),
        )
    };
    let (_first_server, first_exporter) = start_server();
    let first_scrape = first_exporter.scrape();
    assert_alerts("", &first_scrape, &["SnowflakeLayoutEnding"]);
    let (_second_server, second_exporter) = start_server();
    let expected = ["SnowflakeLayoutEnding", "SnowflakeWorkerIdsLow"];
    assert_alerts("", &(first_scrape + &second_exporter.scrape()), &expected);
}
