//! The time of `snowflake_check_conversion` by schema size, and the overhead of a conversion.

use std::cell::RefCell;

use harness::{Server, Session};

use crate::measure::{measure_medians, measure_query_ms, print_table_header};

const ROUND_COUNT: usize = 5;

fn start_server() -> Server {
    Server::with_fixed_worker_id(1)
        .with_setting("shared_buffers", "512MB")
        .with_setting("max_wal_size", "16GB")
        .with_setting("max_locks_per_transaction", 4096)
        .with_setting("autovacuum", "off")
        .with_setting("client_min_messages", "error")
        .with_setting("log_min_messages", "error")
        .start_with_extension()
}

#[derive(Clone, Copy)]
struct SchemaShape {
    table_count: usize,
    row_count: usize,
    has_foreign_keys: bool,
}

/// Creates a database whose tables each have a serial key and two references.
fn create_tables(server: &Server, shape: SchemaShape) -> Session {
    let SchemaShape {
        table_count,
        row_count,
        has_foreign_keys,
    } = shape;
    let mut session = server.create_database(&format!(
        "shape_{table_count}_{row_count}_{has_foreign_keys}"
    ));
    session.execute("CREATE EXTENSION snowflake");
    for index in 0..table_count {
        session.execute(&format!(
            "CREATE TABLE t{index} (id serial PRIMARY KEY, parent_id int, owner_id int, name text);
             INSERT INTO t{index} (parent_id, owner_id, name)
                 SELECT n, n, n FROM generate_series(1, {row_count}) n;
             CREATE INDEX ON t{index} (parent_id)"
        ));
        if has_foreign_keys {
            session.execute(&format!(
                "ALTER TABLE t{index} ADD FOREIGN KEY (parent_id) REFERENCES t{}",
                index / 2
            ));
        }
    }
    session.execute("VACUUM ANALYZE");
    session
}

pub fn measure_check() {
    print_table_header("`snowflake_check_conversion`", "Tables | Seconds | Ratio");
    let server = start_server();
    let sessions = [1000, 10_000].map(|table_count| {
        let mut session = create_tables(
            &server,
            SchemaShape {
                table_count,
                row_count: 0,
                has_foreign_keys: true,
            },
        );
        for index in (0..table_count).step_by(10) {
            session.execute(&format!(
                "CREATE VIEW v{index} AS SELECT id, name FROM t{index};
                 CREATE FUNCTION f{index}(key int) RETURNS text LANGUAGE sql
                     AS 'SELECT name FROM t{index} WHERE id = key'"
            ));
        }
        (table_count, RefCell::new(session))
    });
    let medians = measure_medians(&sessions, ROUND_COUNT, |(_, session)| {
        measure_query_ms(
            &mut session.borrow_mut(),
            "SELECT count(*) FROM snowflake_check_conversion()",
        )
    });
    for ((table_count, _), median) in sessions.iter().zip(medians) {
        println!(
            "| {table_count} | {:.2} | {:.1}× |",
            median.value / 1000.0,
            median.ratio
        );
    }
}

pub fn measure_conversion() {
    print_table_header(
        "`snowflake_convert_database`, and the bare `ALTER TABLE` and `ANALYZE` statements",
        "Tables | Rows in each | Foreign keys | Bare, seconds | Conversion, seconds | Ratio",
    );
    let server = start_server();
    let sizes = [(1, 1_000_000), (100, 10_000), (300, 0)];
    for ((table_count, row_count), has_foreign_keys) in sizes
        .into_iter()
        .flat_map(|size| [(size, true), (size, false)])
    {
        let mut session = create_tables(
            &server,
            SchemaShape {
                table_count,
                row_count,
                has_foreign_keys,
            },
        );
        let bare_statements: String = (0..table_count)
            .map(|index| {
                format!(
                    "ALTER TABLE t{index} ALTER id TYPE bigint, ALTER parent_id TYPE bigint,
                         ALTER owner_id TYPE bigint; ANALYZE t{index};"
                )
            })
            .collect();
        let scripts = [
            &bare_statements,
            "SELECT count(*) FROM snowflake_convert_database()",
        ];
        let medians = measure_medians(&scripts, ROUND_COUNT, |script| {
            session.execute("BEGIN");
            let duration_ms = measure_query_ms(&mut session, script);
            session.execute("ROLLBACK");
            session.execute("VACUUM");
            duration_ms
        });
        println!(
            "| {table_count} | {row_count} | {} | {:.2} | {:.2} | {:.2}× |",
            if has_foreign_keys { "yes" } else { "no" },
            medians[0].value / 1000.0,
            medians[1].value / 1000.0,
            medians[1].ratio
        );
    }
}
