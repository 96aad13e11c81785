//! Parses the content of `snowflake.zookeeper_auth_file`. No message quotes any of it.

use std::fmt;

use super::settings::{Setting, invalid_setting_error};
use crate::error::{Result, quote_for_message};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthScheme {
    /// ZooKeeper accepts any user and password, and ACLs contain a hash of both.
    Digest,
    /// SASL DIGEST-MD5. ZooKeeper verifies the password, and ACLs contain the user.
    Sasl,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Credential {
    pub scheme: AuthScheme,
    pub user: String,
    pub password: String,
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(hidden)")
    }
}

pub(super) fn parse_auth_scheme(text: &str) -> Result<AuthScheme> {
    match text.trim().to_ascii_lowercase().as_str() {
        "" | "digest" => Ok(AuthScheme::Digest),
        "sasl" => Ok(AuthScheme::Sasl),
        _ => Err(invalid_setting_error(
            Setting::AuthScheme,
            &format!("{} is not digest or sasl", quote_for_message(text)),
            "Write digest, or sasl for SASL DIGEST-MD5, and reload.",
        )),
    }
}

/// Returns one credential for each line that is neither empty nor a comment.
pub(super) fn parse_auth_file(content: &str, scheme: AuthScheme) -> Result<Vec<Credential>> {
    let build_error = |reason: &str| {
        let hint =
            "Write user:password on a line of its own, in UTF-8 and without quotes, and reload.";
        invalid_setting_error(Setting::AuthFile, reason, hint)
    };
    let mut credentials = Vec::new();
    let content = content.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    for (index, line) in content.split(['\r', '\n']).enumerate() {
        let line = line.trim();
        if !line.is_empty() && !line.starts_with('#') {
            let credential = parse_line(line, scheme)
                .map_err(|cause| build_error(&format!("line {} of the file {cause}", index + 1)))?;
            credentials.push(credential);
        }
    }
    if credentials.is_empty() {
        return Err(build_error("the file has no user:password line"));
    }
    Ok(credentials)
}

/// The digest scheme accepts any text, so a misread line would become the password of the pool.
fn parse_line(line: &str, scheme: AuthScheme) -> Result<Credential, &'static str> {
    let (user, password) = line.split_once(':').unwrap_or_default();
    let is_invisible = |character| matches!(character, '\u{200B}'..='\u{200F}' | '\u{FEFF}');
    if line.contains(char::is_control) || line.contains(is_invisible) {
        Err("has a control character or an invisible character")
    } else if user.is_empty() || password.is_empty() {
        Err("lacks the user, the colon or the password")
    } else if user.contains(['"', '\'', '\u{2018}', '\u{201C}']) {
        Err("has a quote in the user name")
    } else if user.ends_with(char::is_whitespace) || password.starts_with(char::is_whitespace) {
        Err("has a space next to the colon")
    } else {
        Ok(Credential {
            scheme,
            user: user.into(),
            password: password.into(),
        })
    }
}
