use proptest::prelude::*;
use snowflake_core::config::{Config, RawSettings, StoreConfig, WorkerIdSource, ZooKeeperConfig};
use snowflake_core::error::{ErrorKind, Result};

pub fn build_settings(connect_string: &str) -> RawSettings {
    RawSettings {
        zookeeper: connect_string.into(),
        zookeeper_root: "/snowflake".into(),
        datacenter_id: "0".into(),
        layout: "default".into(),
        ..RawSettings::default()
    }
}

fn parse_connect_string(text: &str) -> Result<ZooKeeperConfig> {
    parse_settings(&build_settings(text))
}

pub fn parse_settings(settings: &RawSettings) -> Result<ZooKeeperConfig> {
    match Config::from_settings(settings)?.source {
        WorkerIdSource::Store(StoreConfig::ZooKeeper(config)) => Ok(config),
        source => panic!("expected ZooKeeper, got {source:?}"),
    }
}

fn format_hosts(config: &ZooKeeperConfig) -> String {
    let hosts: Vec<String> = config
        .hosts
        .iter()
        .map(|host| format!("tcp://{host}"))
        .collect();
    hosts.join(",")
}

proptest! {
    #![proptest_config(crate::strategies::build_config())]

    #[test]
    fn connect_string_is_rejected_or_has_equivalent_normal_form(
        text in "(tcp://|[a-cA-C0-2.]{1,3}|\\[::1\\]|[:,;/ @é]){1,8}"
    ) {
        match parse_connect_string(&text) {
            Ok(config) => {
                let chroot = config.root.strip_suffix("/snowflake").unwrap();
                let normal_form = format_hosts(&config) + chroot;
                prop_assert_eq!(parse_connect_string(&normal_form), Ok(config));
            }
            Err(error) => prop_assert!(
                matches!(error.kind, ErrorKind::InvalidSetting | ErrorKind::NotConfigured)
            ),
        }
    }

    #[test]
    fn connect_string_error_quotes_no_word(
        text in "(Sesame|Sesame|a|1|://|[:,;/ @?&=#%'\"\\[\\]]){1,8}"
    ) {
        if let Err(error) = parse_connect_string(&text) {
            prop_assert!(!format!("{error:?}").to_lowercase().contains("sesame"), "{error}");
        }
    }
}

#[test]
fn connect_string_accepts_common_spellings() {
    for (text, expected_hosts, expected_root) in [
        (" A:1 , b ,", "tcp://a:1,tcp://b:2181", "/snowflake"),
        ("a:1/", "tcp://a:1", "/snowflake"),
        (
            "TCP://a:1;b : 2/apps//db/ ",
            "tcp://a:1,tcp://b:2",
            "/apps/db/snowflake",
        ),
        ("a/x,b/x", "tcp://a:2181,tcp://b:2181", "/x/snowflake"),
        (
            "[::1],[fe80::2]:7",
            "tcp://[::1]:2181,tcp://[fe80::2]:7",
            "/snowflake",
        ),
    ] {
        let config = parse_connect_string(text).unwrap();
        assert_eq!(format_hosts(&config), expected_hosts);
        assert_eq!(config.root, expected_root);
    }
}

#[test]
fn invalid_connect_string_error_names_cause() {
    for (text, cause) in [
        ("a:1 b:2", "a comma"),
        ("::1:2181", "brackets"),
        ("a:99999", "port"),
        ("http://a", "scheme"),
        ("a/x,b/y", "different chroots"),
        (",", "no host"),
        ("a/..", "ends with"),
        ("host/apps host/apps", "a comma"),
        ("host/apps\thost2", "a comma"),
        ("host/apps?backup=host2", "no options"),
        ("host/apps;ssl=true", "no options"),
        ("host/apps:2181", "\":\""),
        ("host/apps#backup", "\"#\""),
        ("host/apps|host2/apps", "\"|\""),
        ("host/${CHROOT}", "\"$\""),
        ("\"a,b\"", "host 1 contains a quote"),
        ("a,user:password", "host 2 has a port"),
        ("user:password@a", "no user or password"),
        ("tcp+tls://a", "zookeeper_tls_ca_file"),
        ("tcp+tls://a,tcp://b", "some hosts"),
    ] {
        let error = parse_connect_string(text).unwrap_err();
        assert!(error.detail.contains(cause), "{text}: {error}");
    }
}

fn parse_root(text: &str) -> Result<String> {
    let settings = RawSettings {
        zookeeper_root: text.into(),
        ..build_settings("host")
    };
    Ok(parse_settings(&settings)?.root)
}

#[test]
fn root_accepts_common_spellings() {
    for (text, expected_root) in [
        ("snowflake", "/snowflake"),
        (" //snowflake/ ", "/snowflake"),
        ("/snowflake\u{A0}", "/snowflake"),
        ("/Shop-1/ids_v2.0", "/Shop-1/ids_v2.0"),
        ("/雪花/é", "/雪花/é"),
    ] {
        assert_eq!(parse_root(text).as_deref(), Ok(expected_root));
    }
}

#[test]
fn root_with_stray_text_is_rejected() {
    for text in [
        "/snowflake,",
        "/snowflake;",
        "/snowflake.",
        "\"/snowflake\"",
        "'/snowflake'",
        "\u{201C}/snowflake\u{201D}",
        "`/snowflake`",
        "\\snowflake",
        "/snowflake # production",
        "/snow flake",
        "/snowflake\u{200B}",
        "\u{FEFF}/snowflake",
        "= /snowflake",
        "host:2181/snowflake",
        "/snowflake/*",
        "/{{ root }}",
        "/%s",
        "/\u{20000}",
    ] {
        let error = parse_root(text).unwrap_err();
        assert!(
            error.detail.starts_with("In snowflake.zookeeper_root,"),
            "{text}: {error}"
        );
    }
}
