//! Runs conversion cases, and compares a database before and after a conversion.

use std::collections::BTreeMap;

use harness::{Server, Session, run_checked};

use crate::support::{assert_contains, build_default_server};

pub const CONVERT: &str = "SELECT * FROM snowflake_convert_database()";

/// Selects the narrow integer columns of the user's tables.
const NARROW_COLUMNS: &str = "
    SELECT string_agg(format('%s.%s', relname, attname), ' ' ORDER BY relname, attnum)
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    WHERE attrelid >= 16384 AND relkind IN ('r', 'p') AND attnum > 0
      AND atttypid = ANY ('{int2,int4,int2[],int4[]}'::regtype[])";

pub struct TestDatabase {
    pub server: Server,
    pub session: Session,
}

impl TestDatabase {
    pub fn start() -> Self {
        let server = build_default_server()
            .with_setting("autovacuum", "off")
            .start_with_extension();
        let session = server.connect();
        Self { server, session }
    }

    /// Runs `case` after `setup`, in a transaction that is rolled back.
    #[track_caller]
    pub fn run_case(&mut self, setup: &str, case: impl FnOnce(&mut Session)) {
        println!("case: {setup}");
        self.session.execute(&format!("BEGIN; {setup}"));
        case(&mut self.session);
        self.session.execute("ROLLBACK");
    }

    /// Asserts that `object` is the only error finding, and that it stops the conversion and its
    /// dry run.
    #[track_caller]
    pub fn assert_refused(&mut self, setup: &str, object: &str, reason: &str) {
        self.run_case(setup, |session| {
            session.assert_rows(
                "SELECT DISTINCT object FROM snowflake_check_conversion() WHERE severity = 'error'",
                object,
            );
            for dry_run in [true, false] {
                session.execute("SAVEPOINT refused");
                let sql = format!("SELECT snowflake_convert_database(dry_run => {dry_run})");
                session.assert_error(&sql, "55S05", &[object, reason]);
                session.execute("ROLLBACK TO refused");
            }
        });
    }

    /// Asserts that there is a warning about `object`, and that the conversion succeeds.
    #[track_caller]
    pub fn assert_warned(&mut self, setup: &str, object: &str, reason: &str) {
        self.run_case(setup, |session| {
            let sql = format!(
                "SELECT reason FROM snowflake_check_conversion() WHERE object = '{object}'"
            );
            assert_contains(&session.query_text(&sql), reason);
            session.execute(CONVERT);
        });
    }

    /// Asserts that there is no finding, and that `statement` succeeds after the conversion.
    #[track_caller]
    pub fn assert_accepted(&mut self, setup: &str, statement: &str) {
        self.run_case(setup, |session| {
            session.assert_rows("SELECT * FROM snowflake_check_conversion()", "");
            session.execute(&format!("{CONVERT}; {statement}"));
        });
    }

    /// Converts the database, and asserts that the dry run agrees, that the rows are equal, that the
    /// dump differs only in integer types, defaults and sequences, and that nothing is left to do.
    #[track_caller]
    pub fn convert_and_compare(&mut self) {
        let before = self.dump();
        let planned = self
            .session
            .query_text("SELECT * FROM snowflake_convert_database(dry_run => true)");
        self.session.assert_rows(CONVERT, &planned);
        let mut differences: BTreeMap<&str, i32> = BTreeMap::new();
        let after = self.dump();
        for (lines, sign) in [(&before, -1), (&after, 1)] {
            for line in lines {
                *differences.entry(line).or_default() += sign;
            }
        }
        differences.retain(|_, count| *count != 0);
        assert!(
            differences.is_empty(),
            "lost (-) and gained (+): {differences:#?}\nby:\n{planned}"
        );
        self.session.assert_rows(CONVERT, "");
        self.session.assert_rows(
            "SELECT sequencename FROM pg_sequences WHERE sequencename NOT LIKE 'snowflake%'",
            "",
        );
    }

    /// Returns the dump's statements, without what a conversion is meant to change.
    fn dump(&self) -> Vec<String> {
        let arguments = [
            "--inserts",
            "--exclude-table=public.snowflake_*",
            "postgres",
        ];
        let dump = run_checked(self.server.build_command("pg_dump").args(arguments));
        let lines = dump
            .lines()
            .filter(|line| !line.starts_with("--") && !line.starts_with('\\'));
        let script = lines.collect::<Vec<_>>().join("\n");
        let statements = script.split(";\n").map(str::trim).filter(|statement| {
            let is_sequence = [
                "CREATE SEQUENCE",
                "ALTER SEQUENCE",
                "_seq OWNER",
                "_seq\" OWNER",
                "setval(",
                "ADD GENERATED",
            ];
            let sets_generator = statement.contains("SET DEFAULT nextval(")
                || statement.contains("SET DEFAULT public.snowflake_next()");
            !sets_generator && !is_sequence.iter().any(|marker| statement.contains(marker))
        });
        statements.map(normalize_statement).collect()
    }
}

fn normalize_statement(statement: &str) -> String {
    let mut text = statement.to_owned();
    for clause in [
        " DEFAULT public.snowflake_next()",
        " DEFAULT NULL",
        " OVERRIDING SYSTEM VALUE",
    ] {
        text = text.replace(clause, "");
    }
    while let Some((before, rest)) = text.split_once(" DEFAULT nextval(") {
        text = format!("{before}{}", rest.split_once("::regclass)").unwrap().1);
    }
    // A dump declares a view that is part of a dependency loop with typed NULLs first.
    for narrow_type in [" integer", " smallint", "NULL::integer"] {
        let prefix = narrow_type.trim_end_matches(char::is_lowercase);
        text = text.replace(narrow_type, &format!("{prefix}bigint"));
    }
    text
}

#[track_caller]
pub fn assert_narrow_columns(session: &mut Session, expected: &str) {
    session.assert_rows(NARROW_COLUMNS, expected);
}

/// Asserts that a row inserted into `table` gets a snowflake ID in its column `id`.
#[track_caller]
pub fn assert_generates_ids(session: &mut Session, table: &str) {
    let id = session.query_text(&format!("INSERT INTO {table} DEFAULT VALUES RETURNING id"));
    session.assert_rows("SELECT snowflake_last()", &id);
}
