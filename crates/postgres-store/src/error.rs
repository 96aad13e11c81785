//! Translates the errors of libpq and of the store's server.

use std::io;
use std::time::Duration;

use snowflake_core::error::{Error, ErrorKind};

use crate::libpq::LibpqError;

pub type DatabaseResult<T> = Result<T, DatabaseError>;

pub struct DatabaseError {
    /// One for each host that sent an error.
    server_errors: Vec<ServerError>,
    /// The text of all errors.
    message: String,
    is_password_missing: bool,
}

struct ServerError {
    sqlstate: String,
    message: String,
}

impl DatabaseError {
    pub fn from_timeout(timeout: Duration) -> Self {
        Self::from_message(format!("no response within {} ms", timeout.as_millis()))
    }

    pub fn from_message(message: String) -> Self {
        Self {
            server_errors: Vec::new(),
            message,
            is_password_missing: false,
        }
    }

    /// Whether a table or the schema of the store does not exist.
    pub fn is_missing_table(&self) -> bool {
        self.server_errors
            .iter()
            .any(|error| matches!(&*error.sqlstate, "42P01" | "3F000"))
    }
}

impl From<io::Error> for DatabaseError {
    fn from(error: io::Error) -> Self {
        Self::from_message(error.to_string())
    }
}

impl From<LibpqError> for DatabaseError {
    fn from(error: LibpqError) -> Self {
        let mut server_errors = Vec::new();
        let mut messages = Vec::new();
        let mut is_server_detail = false;
        for line in error.message.lines() {
            if let Some((prefix, server_error)) = parse_server_error(line) {
                messages.push(format!("{prefix}: {}", server_error.message));
                server_errors.push(server_error);
                is_server_detail = true;
            } else if !is_server_detail && !line.starts_with('\t') {
                messages.push(line.to_owned());
            } else if is_last_server_line(line) {
                is_server_detail = false;
            }
        }
        Self {
            server_errors,
            message: messages.join("; "),
            is_password_missing: error.is_password_missing,
        }
    }
}

/// Parses `[context: ]SEVERITY:  SQLSTATE: message`, and also returns the text up to the severity.
fn parse_server_error(line: &str) -> Option<(&str, ServerError)> {
    let (prefix, rest) = line.split_once(":  ")?;
    let (sqlstate, message) = rest.split_once(": ")?;
    let is_code = |character: char| character.is_ascii_digit() || character.is_ascii_uppercase();
    let error = ServerError {
        sqlstate: sqlstate.into(),
        message: message.into(),
    };
    (sqlstate.len() == 5 && sqlstate.chars().all(is_code)).then_some((prefix, error))
}

/// The verbose form of an error ends with a location in the server's source, such as `auth.c:335`.
fn is_last_server_line(line: &str) -> bool {
    line.rsplit_once(".c:")
        .is_some_and(|(_, line_number)| line_number.parse::<u32>().is_ok())
}

impl From<DatabaseError> for Error {
    fn from(error: DatabaseError) -> Self {
        if error.is_password_missing {
            return rejection_error("a password is required", PASSWORD_HINT);
        }
        let rejection = error.server_errors.iter().find_map(|server_error| {
            let hint = get_rejection_hint(server_error)?;
            Some(rejection_error(&server_error.message, hint))
        });
        rejection.unwrap_or_else(|| {
            unreachable_error(format!(
                "The store database is not available: {}.",
                sanitize_message(&error.message)
            ))
        })
    }
}

const PASSWORD_HINT: &str = "Put the password of the role in the password file of the server's \
    operating system user (~/.pgpass, or passfile in snowflake.postgres), with mode 0600. The \
    server retries, and needs no restart.";

/// `None` for an error that can end without an operator.
fn get_rejection_hint(error: &ServerError) -> Option<&'static str> {
    // PgBouncer sends 08P01 for every error.
    let is_pooler_error = |text: &str| error.sqlstate == "08P01" && error.message.contains(text);
    if error.sqlstate == "28P01" || is_pooler_error("authentication failed") {
        return Some(PASSWORD_HINT);
    }
    if error.sqlstate == "3D000" || is_pooler_error("no such database") {
        return Some("Create the database, or correct dbname in snowflake.postgres and reload.");
    }
    match (&error.sqlstate[..2], &*error.sqlstate) {
        // A read-only server, or a standby, which cannot access unlogged tables.
        (_, "25006" | "0A000") => None,
        // The connection, a deadlock, resources, a lock, an operator or I/O.
        ("08" | "40" | "53" | "55" | "57" | "58", _) => None,
        ("28", _) => Some("Check user in snowflake.postgres, and the store's pg_hba.conf."),
        (_, "42501") => Some(
            "Connect every server as the role that owns the store database. Another role needs \
             CONNECT, and either CREATE on the database or membership in the role that owns the \
             schema snowflake_store.",
        ),
        _ => Some("Check the schema snowflake_store, and the log of the store's server."),
    }
}

fn rejection_error(message: &str, hint: &str) -> Error {
    let detail = format!(
        "The store database responded: {}.",
        sanitize_message(message)
    );
    Error::new(ErrorKind::StoreRejected, detail, hint)
}

pub fn unreachable_error(detail: impl Into<String>) -> Error {
    Error::new(
        ErrorKind::StoreUnreachable,
        detail,
        "Check snowflake.postgres, the network, and that one of its hosts accepts writes. The \
         server retries, and needs no restart.",
    )
}

/// Returns printable ASCII, which is valid in every server encoding.
pub fn sanitize_message(message: &str) -> String {
    let is_unprintable = |character: char| !matches!(character, ' '..='~');
    message.trim().replace(is_unprintable, "?")
}
