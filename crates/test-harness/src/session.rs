//! A database connection that returns results as text, in the format of `psql -At`.

use std::io::Write;

use postgres::{Client, NoTls, SimpleQueryMessage};

const MAX_REPORTED_MISMATCHES: usize = 10;

pub struct Session(Client);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlError {
    /// `None` if the connection failed.
    pub sqlstate: Option<String>,
    /// The message, DETAIL and HINT.
    pub text: String,
}

impl From<postgres::Error> for SqlError {
    fn from(error: postgres::Error) -> Self {
        match error.as_db_error() {
            Some(error) => Self {
                sqlstate: Some(error.code().code().into()),
                text: error.to_string(),
            },
            None => Self {
                sqlstate: None,
                text: error.to_string(),
            },
        }
    }
}

impl SqlError {
    /// Asserts the SQLSTATE, and that the text contains each of `substrings`.
    #[track_caller]
    pub fn assert_matches(&self, sqlstate: &str, substrings: &[&str]) {
        let text = &self.text;
        assert_eq!(self.sqlstate.as_deref(), Some(sqlstate), "{text}");
        for substring in substrings {
            assert!(
                text.contains(substring),
                "expected {substring:?} in: {text}"
            );
        }
    }

    /// Whether the error is one that clients get while a server stops, crashes or starts.
    pub(crate) fn is_disconnection(&self) -> bool {
        matches!(
            self.sqlstate.as_deref(),
            None | Some("57P01" | "57P02" | "57P03")
        )
    }
}

impl Session {
    pub fn connect(url: &str) -> Result<Self, SqlError> {
        Ok(Self(Client::connect(url, NoTls)?))
    }

    /// Returns one line for each row, with `|` between columns. NULL is an empty string.
    pub fn try_query(&mut self, sql: &str) -> Result<String, SqlError> {
        let mut lines = Vec::new();
        for message in self.0.simple_query(sql)? {
            if let SimpleQueryMessage::Row(row) = message {
                let columns: Vec<&str> = (0..row.len())
                    .map(|index| row.get(index).unwrap_or(""))
                    .collect();
                lines.push(columns.join("|"));
            }
        }
        Ok(lines.join("\n"))
    }

    /// Like `try_query`, but panics on an error.
    #[track_caller]
    pub fn query_text(&mut self, sql: &str) -> String {
        match self.try_query(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\nSQLSTATE {:?}: {}", error.sqlstate, error.text),
        }
    }

    #[track_caller]
    pub fn execute(&mut self, sql: &str) {
        self.query_text(sql);
    }

    #[track_caller]
    pub fn query_i64(&mut self, sql: &str) -> i64 {
        let text = self.query_text(sql);
        match text.parse() {
            Ok(number) => number,
            Err(_) => panic!("{sql}\nexpected an integer, got {text:?}"),
        }
    }

    /// Runs a query that returns one `bigint[]`.
    pub fn query_ids(&mut self, sql: &str) -> Result<Vec<i64>, SqlError> {
        Ok(self.0.query_one(sql, &[])?.get(0))
    }

    #[track_caller]
    pub fn generate_id(&mut self) -> i64 {
        self.query_i64("SELECT snowflake_next()")
    }

    /// Runs `COPY … FROM STDIN` and returns the row count.
    pub fn copy_in(&mut self, sql: &str, data: &str) -> Result<u64, SqlError> {
        let mut writer = self.0.copy_in(sql)?;
        // If the server rejects the data, `finish` returns the server's error.
        let _ = writer.write_all(data.as_bytes());
        Ok(writer.finish()?)
    }

    /// Asserts the result of `sql`, in the format of `try_query`.
    #[track_caller]
    pub fn assert_rows(&mut self, sql: &str, expected: &str) {
        assert_eq!(self.query_text(sql), expected, "{sql}");
    }

    /// Asserts that `sql` returns rows, and that the last two columns (actual, then expected) are
    /// equal in each. Any preceding columns identify the row in the failure message.
    #[track_caller]
    pub fn assert_columns_equal(&mut self, sql: &str) {
        let rows = self.query_text(sql);
        assert!(!rows.is_empty(), "{sql}\nreturned no rows");
        let mismatches: Vec<&str> = rows
            .lines()
            .filter(|row| {
                let mut columns = row.rsplit('|');
                columns.next() != columns.next()
            })
            .take(MAX_REPORTED_MISMATCHES)
            .collect();
        assert!(
            mismatches.is_empty(),
            "{sql}\nrows that differ (…|actual|expected):\n{}",
            mismatches.join("\n")
        );
    }

    /// Asserts that `sql` fails with `sqlstate`, and that the error contains each of `substrings`.
    #[track_caller]
    pub fn assert_error(&mut self, sql: &str, sqlstate: &str, substrings: &[&str]) {
        match self.try_query(sql) {
            Ok(rows) => panic!("{sql}\nexpected SQLSTATE {sqlstate}, got rows: {rows}"),
            Err(error) => error.assert_matches(sqlstate, substrings),
        }
    }
}
