//! The forms of `snowflake.postgres`, and the errors of a connection.

use harness::{
    LoadGenerator, PgBouncer, PostgresStore, Server, TempDirectory, assert_unique,
    get_password_file, run_in_parallel,
};
use snowflake_core::error::ErrorKind::{self, StoreRejected, StoreUnreachable};
use snowflake_core::store::ReadScope;
use snowflake_store::check_store_config;

use super::clients::{RealClient, TestClient, build_store_config};
use super::format_multi_host_address;
use crate::cluster::tls::create_certificate;
use crate::support::{SELECT_NEXT_ID, assert_contains, assert_not_contains};

#[track_caller]
fn assert_read_fails(address: &str, kind: ErrorKind, cause: &str, fix: &str) {
    let error = RealClient::new(address).read_error();
    assert_eq!(error.kind, kind, "{error}");
    assert_contains(&error.detail, cause);
    assert_contains(&error.hint, fix);
    assert_not_contains(&error.detail, ".c:");
}

#[test]
fn uri_service_file_and_default_password_file_connect() {
    let store = PostgresStore::start_standalone();
    let port = store.server.port;
    // The login then sends a warning.
    let mut session = store.server.connect();
    session.execute("ALTER ROLE snowflake SET default_text_search_config = 'missing'");
    let home = TempDirectory::default();
    home.write_private_file(".pgpass", std::fs::read(get_password_file()).unwrap());
    let service = format!("[ids]\nhost=127.0.0.1\nport={port}\ndbname=ids\nuser=snowflake\n");
    home.write_file(".pg_service.conf", service);
    let addresses = [
        format!("postgresql://snowflake@127.0.0.1:{port}/ids?application_name=custom"),
        format!(" host = 127.0.0.1  port='{port}' dbname=ids user=snowflake "),
        "service=ids".into(),
    ];
    let servers = run_in_parallel(addresses, |address| {
        let mut server = Server::with_store(address);
        server.environment = vec![format!("HOME={}", home.get_root().display())];
        let server = server.start_with_extension();
        server.generate_id();
        assert_not_contains(&server.read_log(), "default_text_search_config");
        server
    });
    servers[0]
        .connect()
        .assert_rows("SELECT count(*) FROM snowflake_workers WHERE live", "3");
    session.assert_rows(
        "SELECT application_name FROM pg_stat_activity WHERE usename = 'snowflake' ORDER BY 1",
        "custom\nsnowflake\nsnowflake",
    );
    assert_contains(&store.server.read_log(), "default_text_search_config");
}

#[test]
fn several_hosts_skip_silent_host_and_standby() {
    let store = PostgresStore::start_standalone();
    let mut standby = store.server.clone_with_basebackup(&["-R"]);
    standby.start();
    let silent_host = Server::default();
    let _listener = std::net::TcpListener::bind(("127.0.0.1", silent_host.port)).unwrap();
    let address = format_multi_host_address(&[&silent_host, &standby, &store.server]);
    RealClient::new(address).read(ReadScope::Pool);

    let standby_address = standby.get_store_address().to_string();
    let fix = "accepts writes";
    assert_read_fails(&standby_address, StoreUnreachable, "read-only", fix);
    let any_address = format!("{standby_address} target_session_attrs=any");
    harness::wait_until("the replay of the tables", || {
        let sql = "SELECT to_regclass('snowflake_store.resets') IS NOT NULL";
        standby.get_store_address().connect().query_text(sql) == "t"
    });
    assert_read_fails(&any_address, StoreUnreachable, "read-only", fix);
}

#[test]
fn verify_full_checks_authority_and_host_name() {
    let mut store = PostgresStore::default();
    let directory = TempDirectory::default();
    for authority in ["ca", "other_ca"] {
        create_certificate(&directory, authority, None, &[]);
    }
    create_certificate(
        &directory,
        "store",
        Some("ca"),
        &["subjectAltName=IP:127.0.0.1"],
    );
    let server = &mut store.server;
    server.set_setting("ssl", "on");
    server.set_setting("ssl_cert_file", directory.join("store.crt").display());
    server.set_setting("ssl_key_file", directory.join("store.key").display());
    server.start();
    let build_address = |file| {
        let path = directory.join(file);
        format!("{store} sslmode=verify-full sslrootcert={}", path.display())
    };

    let address = build_address("ca.crt");
    let mut server = Server::with_store(&address).start_with_extension();
    server.generate_id();
    store.server.connect().assert_rows(
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'snowflake'",
        "t",
    );
    server.stop();
    let fix = "snowflake.postgres";
    let other_name = format!("{address} host=other.test hostaddr=127.0.0.1");
    assert_read_fails(&other_name, StoreUnreachable, "does not match", fix);
    let other_authority = build_address("other_ca.crt");
    assert_read_fails(&other_authority, StoreUnreachable, "verify failed", fix);
}

#[test]
fn refused_login_names_cause_and_fix() {
    let address = PostgresStore::create_shared_database();
    let pooler = PgBouncer::start(&address, 1);
    let directory = TempDirectory::default();
    let wrong_file = directory.write_private_file("wrong", "*:*:*:*:wrong\n");
    let missing_file = directory.join("missing");
    for address in [&address, &pooler.address] {
        for (option, cause, fix) in [
            (
                format!("passfile={}", wrong_file.display()),
                "authentication failed",
                ".pgpass",
            ),
            (
                format!("passfile={}", missing_file.display()),
                "password is required",
                ".pgpass",
            ),
            ("dbname=missing".into(), "missing", "Create the database"),
        ] {
            assert_read_fails(&format!("{address} {option}"), StoreRejected, cause, fix);
        }
    }
}

#[test]
fn corrected_password_file_needs_no_reload() {
    let directory = TempDirectory::default();
    let path = directory.write_private_file("pgpass", "*:*:*:*:wrong\n");
    let store = PostgresStore::create_shared_database();
    let address = format!("{store} passfile={}", path.display());
    let server = Server::with_store(address).start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "58S02", &["authentication failed"]);
    directory.write_private_file("pgpass", std::fs::read(get_password_file()).unwrap());
    server.wait_for_status("state = 'ready'");
}

#[test]
fn secret_or_syntax_error_is_refused_and_not_quoted() {
    const SECRET: &str = "contains a password";
    const SYNTAX: &str = "not a libpq connection string";
    for (address, cause) in [
        ("host=db1 password=hunter2", SECRET),
        ("host=db1 sslpassword='hunter2'", SECRET),
        ("host=db1;password=hunter2", SECRET),
        ("postgresql://app:hunter2@db1/ids", SECRET),
        ("postgres://db1/ids?password=hunter2", SECRET),
        ("postgres://db1/ids?%70assword=hunter2", SECRET),
        ("postgres://app:hunter2/x@db1/ids", "option port"),
        ("dbname=postgres://app:hunter2@db1/ids", "option dbname"),
        ("postgres://app:hunter2%@db1/ids", SYNTAX),
        ("host=db1 password=one hunter2", SYNTAX),
        ("Host=db1;Password=hunter2", SYNTAX),
        ("jdbc:postgresql://db1/ids?password=hunter2", SYNTAX),
        ("hots=db1", "invalid connection option \"hots\""),
    ] {
        let error = check_store_config(&build_store_config(address)).unwrap_err();
        assert_eq!(error.kind, ErrorKind::InvalidSetting);
        assert_contains(&error.detail, cause);
        assert_not_contains(&format!("{error:?}"), "hunter2");
    }
    for address in [
        "host=a,b port=1, passfile=/p",
        "postgres://me%40a@[::1]:5,b/ids",
    ] {
        assert_eq!(check_store_config(&build_store_config(address)), Ok(()));
    }

    let address = format!(
        "{} password=hunter2",
        PostgresStore::create_shared_database()
    );
    let server = Server::with_store(address).start_with_extension();
    server
        .connect()
        .assert_error(SELECT_NEXT_ID, "F0S03", &[SECRET, ".pgpass"]);
    assert_not_contains(&server.read_log(), "hunter2");
}

#[test]
fn servers_behind_pgbouncer_survive_crash_of_store() {
    let mut store = PostgresStore::start_standalone();
    let pooler = PgBouncer::start(&store.get_address(), 2);
    let servers = run_in_parallel(0..2, |_| {
        Server::with_store(&pooler.address).start_with_extension()
    });
    let loads = run_in_parallel(&servers, LoadGenerator::start);
    store.server.kill();
    store.server.start();
    let mut session = store.get_address().connect();
    harness::wait_for_value(
        "two live nodes",
        || session.query_i64("SELECT count(*) FROM snowflake_store.live_nodes"),
        |row_count| *row_count == 2,
    );
    for server in &servers {
        server.wait_for_status("state = 'ready' AND claims = 1");
    }
    assert_unique(loads.into_iter().map(LoadGenerator::finish));
}

#[test]
fn worker_exit_runs_no_exit_handler_of_library() {
    let mut server = Server::with_store(PostgresStore::create_shared_database())
        .with_preloaded_source(include_str!("exit_handler.c"))
        .start_with_extension();
    server.generate_id();
    server.stop();
    assert_not_contains(&server.read_log(), "terminated by signal");
}
