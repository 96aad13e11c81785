//! `make bench`. Prints Markdown tables of medians. Each ratio compares samples from the same run.

mod bursts;
mod calls;
mod chart;
mod conversion;
mod functions;
mod inserts;
mod lifecycle;
mod measure;
mod pool;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use harness::{Server, Session, ZooKeeper, get_major_version, run_checked, sleep_ms};

/// A new pool lends no worker id during its first 8 s.
const NEW_POOL_DELAY_MS: u64 = 9000;

#[derive(Parser)]
struct Options {
    /// Additional generators to compare, each as name=expression
    #[arg(value_parser = Generator::parse)]
    generators: Vec<Generator>,
    /// SQL to run first, such as CREATE EXTENSION for an additional generator
    #[arg(long)]
    setup: Option<String>,
    /// A server setting as name=value
    #[arg(long, value_parser = Generator::parse)]
    set: Vec<Generator>,
    /// The parts to run [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// The output file for the SVG chart of the parts "calls" and "loads"
    #[arg(long)]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Calls,
    Loads,
    Pgbench,
    Bursts,
    Readers,
    Lifecycle,
    Conversion,
    Pool,
    /// The calls with the library preloaded
    Preloaded,
    /// The loads with `fsync` on
    Fsync,
}

#[derive(Clone)]
struct Generator {
    name: String,
    expression: String,
}

impl Generator {
    fn parse(text: &str) -> Result<Self, String> {
        let (name, expression) = text.split_once('=').ok_or("expected name=value")?;
        Ok(Self {
            name: name.trim().into(),
            expression: expression.trim().into(),
        })
    }
}

struct Bench {
    server: Server,
    /// `snowflake_next()` is first, and `nextval` is second.
    generators: Vec<Generator>,
}

impl Bench {
    /// The server has a pool of its own, and preloads only the libraries of `options` and `settings`.
    fn start(zookeeper: &ZooKeeper, options: &Options, settings: &[(&str, &str)]) -> Self {
        let mut server = Server::with_zookeeper(zookeeper)
            .with_preloading(false)
            .with_setting("shared_buffers", "2GB")
            .with_setting("max_wal_size", "16GB")
            .with_setting("checkpoint_timeout", "1h")
            .with_setting("max_connections", 200)
            .with_setting("max_parallel_workers_per_gather", 0)
            .with_setting("autovacuum", "off")
            .with_setting("jit", "off");
        for setting in &options.set {
            server.set_setting(&setting.name, &setting.expression);
        }
        server.set_setting("snowflake.zookeeper_root", format!("/pool-{}", server.port));
        for (name, value) in settings {
            server.set_setting(name, value);
        }
        run_checked(
            server
                .build_command("pg_resetwal")
                .arg("--wal-segsize=16")
                .arg(server.get_data_directory()),
        );
        let server = server.start_with_extension();
        let mut session = server.connect();
        session.execute("CREATE SEQUENCE plain; CREATE SEQUENCE cached CACHE 1000");
        session.execute(options.setup.as_deref().unwrap_or(""));
        session.generate_id();
        sleep_ms(NEW_POOL_DELAY_MS);

        let built_in = [
            "snowflake=snowflake_next()",
            "nextval=nextval('plain')",
            "nextval, CACHE 1000=nextval('cached')",
            "uuidv7=uuidv7()",
        ];
        let available = built_in
            .iter()
            .take(if get_major_version() >= 18 { 4 } else { 3 });
        let generators = available.map(|text| Generator::parse(text).unwrap());
        Self {
            server,
            generators: generators.chain(options.generators.clone()).collect(),
        }
    }

    fn format_generator_names(&self) -> String {
        Vec::from_iter(self.generators.iter().map(|generator| &*generator.name)).join(" | ")
    }
}

/// Waits until the clock lead is zero, so that the next burst stays within `max_lead`.
fn wait_for_clock(session: &mut Session) {
    session.execute("SELECT pg_sleep_for(clock_lead) FROM snowflake_status");
}

fn main() {
    let options = Options::parse();
    let is_selected = |part: Part| options.only.is_empty() || options.only.contains(&part);
    let zookeeper = ZooKeeper::start_standalone();
    let start_bench = |settings: &[(&str, &str)]| Bench::start(&zookeeper, &options, settings);
    let bench = start_bench(&[]);
    println!(
        "\nPostgreSQL {}",
        bench.server.connect().query_text("SHOW server_version")
    );

    let mut panels = Vec::new();
    if is_selected(Part::Calls) {
        panels.push(calls::measure_net_cost(&bench));
    }
    if is_selected(Part::Loads) {
        panels.extend(inserts::measure_bulk_inserts(&bench));
    }
    if is_selected(Part::Pgbench) {
        inserts::measure_single_row_inserts(&bench);
    }
    if is_selected(Part::Bursts) {
        bursts::measure_bursts(&bench, &start_bench(&[("snowflake.layout", "js53")]));
    }
    if is_selected(Part::Preloaded) {
        println!("\nWith preloading");
        let libraries = bench.server.connect().query_text("SELECT concat_ws(',', nullif(current_setting('shared_preload_libraries'), ''), 'snowflake')");
        calls::measure_net_cost(&start_bench(&[("shared_preload_libraries", &libraries)]));
    }
    if is_selected(Part::Fsync) {
        println!("\nWith fsync on");
        inserts::measure_bulk_inserts(&start_bench(&[("fsync", "on")]));
    }
    if is_selected(Part::Readers) {
        functions::measure_decoding_functions(&bench);
        functions::measure_remaining_functions(&bench);
    }
    if is_selected(Part::Lifecycle) {
        lifecycle::measure_startup(&zookeeper);
        lifecycle::measure_idle_server(&zookeeper);
    }
    if is_selected(Part::Conversion) {
        conversion::measure_check();
        conversion::measure_conversion();
    }
    if is_selected(Part::Pool) {
        pool::measure_pool();
    }
    if let Some(path) = options.chart {
        std::fs::write(path, chart::render_svg(&panels)).unwrap();
    }
}
