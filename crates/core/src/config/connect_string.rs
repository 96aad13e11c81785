//! Parses `snowflake.zookeeper` and ZooKeeper paths. A connect string can contain a password in any
//! position, so a message identifies a host by its number, and quotes at most one punctuation mark.

use std::fmt;
use std::net::Ipv6Addr;

use crate::error::quote_for_message;

const DEFAULT_PORT: u16 = 2181;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostAddress {
    pub name: String,
    pub port: u16,
}

impl fmt::Display for HostAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') {
            write!(formatter, "[{name}]:{port}")
        } else {
            write!(formatter, "{name}:{port}")
        }
    }
}

pub(super) struct ConnectString {
    pub hosts: Vec<HostAddress>,
    pub chroot: String,
    pub uses_tls: bool,
}

pub(super) fn parse_connect_string(text: &str) -> Result<ConnectString, String> {
    if text.contains('@') {
        return Err("there is an \"@\", but a connect string has no user or password".into());
    }
    if text.contains(['?', '&', '=']) {
        return Err("there is a \"?\", \"&\" or \"=\", but a connect string has no options".into());
    }
    let mut hosts = Vec::new();
    let mut chroot = String::new();
    let mut uses_tls: Option<bool> = None;
    for item in text
        .split([',', ';'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
    {
        let (scheme, location) = item.split_once("://").unwrap_or(("", item));
        if !scheme.is_empty() {
            let is_tls = is_tls_scheme(scheme)?;
            if uses_tls == Some(!is_tls) {
                return Err("some hosts have tcp:// and others tcp+tls://".into());
            }
            uses_tls = Some(is_tls);
        }
        let (address, path) = location.split_once('/').unwrap_or((location, ""));
        if !address.trim().is_empty() {
            let host = parse_host(address.trim())
                .map_err(|cause| format!("host {} {cause}", hosts.len() + 1))?;
            hosts.push(host);
        }
        // In "a/apps b/apps", the second host would otherwise be reported as part of a path.
        if path
            .split('/')
            .any(|name| name.trim().contains(char::is_whitespace))
        {
            return Err("the chroot contains a space; separate hosts with a comma".into());
        }
        let path = parse_path(path)?;
        if chroot.is_empty() {
            chroot = path;
        } else if !path.is_empty() && path != chroot {
            return Err("the hosts have different chroots".into());
        }
    }
    if hosts.is_empty() {
        return Err("there is no host".into());
    }
    Ok(ConnectString {
        hosts,
        chroot,
        uses_tls: uses_tls == Some(true),
    })
}

fn is_tls_scheme(scheme: &str) -> Result<bool, &'static str> {
    match scheme.to_ascii_lowercase().as_str() {
        "tcp" => Ok(false),
        "tcp+tls" => Ok(true),
        _ => Err("the scheme before \"://\" is not tcp or tcp+tls"),
    }
}

/// The error is the predicate of a sentence.
fn parse_host(address: &str) -> Result<HostAddress, &'static str> {
    let (name, port) = match address.rsplit_once(':') {
        Some((name, port)) if !address.ends_with(']') => (name.trim(), Some(port.trim())),
        _ => (address, None),
    };
    let is_name_character =
        |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
    let name = match name.strip_circumfix('[', ']') {
        Some(literal) if literal.parse::<Ipv6Addr>().is_ok() => literal,
        _ if name.contains(char::is_whitespace) => {
            return Err("contains a space; separate hosts with a comma");
        }
        None if name.contains(':') => {
            return Err("has several colons; an IPv6 address needs brackets: [::1]:2181");
        }
        None if name.contains(['"', '\'']) => return Err("contains a quote"),
        None if !name.is_empty() && name.chars().all(is_name_character) => name,
        _ => return Err("is not a valid host name or address"),
    };
    let port = match port.map(str::parse) {
        None => DEFAULT_PORT,
        Some(Ok(port @ 1..)) => port,
        Some(_) => return Err("has a port that is not a number from 1 to 65535"),
    };
    Ok(HostAddress {
        name: name.to_ascii_lowercase(),
        port,
    })
}

/// Returns the path with one slash before each name, so "/" becomes the empty string.
///
/// ZooKeeper allows nearly every character, so a stray comma or quote would select another pool.
/// It is rejected rather than removed, because a pool of release 0.1.0 can have such a path.
pub(super) fn parse_path(text: &str) -> Result<String, String> {
    // ZooKeeper forbids the letters that need two UTF-16 units.
    let is_allowed = |character: char| {
        (character.is_alphanumeric() && character.len_utf16() == 1) || "-._".contains(character)
    };
    let mut path = String::new();
    for name in text
        .split('/')
        .map(str::trim)
        .filter(|name| !name.is_empty())
    {
        if let Some(character) = name.chars().find(|character| !is_allowed(*character)) {
            return Err(format!(
                "the path contains {}, but its names can have only letters, digits, \"-\", \"_\" \
                 and \".\"",
                quote_for_message(&character.to_string())
            ));
        }
        if name.ends_with('.') {
            return Err("a name in the path ends with \".\"".into());
        }
        path = format!("{path}/{name}");
    }
    Ok(path)
}
