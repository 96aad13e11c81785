//! Checks the value of `snowflake.postgres`. No error quotes text that can be a password.

use snowflake_core::config::{Setting, invalid_setting_error};
use snowflake_core::error::Result;

use crate::error::sanitize_message;
use crate::libpq::{ConnectionOption, parse_connection_string};

const SYNTAX_HINT: &str = "Write host=db1 dbname=ids user=snowflake, or \
    postgresql://snowflake@db1/ids, and reload. A password belongs in the password file.";
const SECRET_HINT: &str = "Remove it, and reload. Put a password in the password file of the \
    server's operating system user (~/.pgpass, or passfile in snowflake.postgres), and any other \
    secret in a connection service file. Change the secret if a log can have recorded the setting.";

/// A string that contains none of these has no option with a secret, even in a wrong syntax.
const SECRET_MARKERS: [&str; 6] = ["pass", "pwd", "secret", "key", "@", "%"];

pub fn check_connection_string(connection_string: &str) -> Result<()> {
    let build_error = |reason: &str, hint| invalid_setting_error(Setting::Postgres, reason, hint);
    let options = parse_connection_string(connection_string).map_err(|message| {
        let lowercase = connection_string.to_lowercase();
        let mut reason = "it is not a libpq connection string or URI".to_owned();
        if !SECRET_MARKERS.iter().any(|text| lowercase.contains(text)) {
            reason += &format!(" ({})", sanitize_message(&message));
        }
        build_error(&reason, SYNTAX_HINT)
    })?;
    if options.iter().any(has_secret) {
        let reason = "it contains a password or another secret, and a setting can leak";
        return Err(build_error(reason, SECRET_HINT));
    }
    match options.iter().find(|option| is_malformed(option)) {
        Some(option) => {
            let reason = format!("its option {} is not valid", option.keyword);
            Err(build_error(&reason, SYNTAX_HINT))
        }
        None => Ok(()),
    }
}

/// With a wrong separator, as in `host=db1;password=x`, a password is part of another value.
fn has_secret(option: &ConnectionOption) -> bool {
    let value = option.value.to_lowercase();
    option.is_hidden
        || option.keyword.starts_with("scram_")
        || value.contains("password=")
        || value.contains("pwd=")
}

/// A connection error would quote these values. They can be parts of a password: in a URI whose
/// password has a slash, or in a URI that is the value of an option.
fn is_malformed(option: &ConnectionOption) -> bool {
    let is_port = |port: &str| port.trim().is_empty() || port.trim().parse::<u16>().is_ok();
    match &*option.keyword {
        "port" => !option.value.split(',').all(is_port),
        "host" | "dbname" => option.value.contains("://"),
        _ => false,
    }
}
