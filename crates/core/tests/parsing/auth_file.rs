use proptest::prelude::*;
use snowflake_core::config::{RawSettings, ZooKeeperConfig};
use snowflake_core::error::Result;

use crate::zookeeper_config::{build_settings, parse_settings};

fn parse_auth_file(content: &str) -> Result<ZooKeeperConfig> {
    parse_settings(&RawSettings {
        auth_file_content: Some(content.into()),
        ..build_settings("host")
    })
}

proptest! {
    #![proptest_config(crate::strategies::build_config())]

    #[test]
    fn password_is_in_no_error_or_debug_output(content in "(Sesame|a|[: '#=\r\n\t\u{FEFF}]){0,8}") {
        let output = format!("{:?}", parse_auth_file(&content));
        prop_assert!(!output.contains("Sesame"), "{output}");
    }
}

#[test]
fn auth_file_accepts_common_spellings() {
    for (content, expected) in [
        ("app:secret", &["app|secret"][..]),
        ("\u{FEFF}app:secret\r\n", &["app|secret"]),
        ("# production\n\n  app:secret \t\n\n", &["app|secret"]),
        ("app:a:b #c\"é\n", &["app|a:b #c\"é"]),
        ("# production\rapp:secret\r", &["app|secret"]),
        ("app:old\napp:new\n", &["app|old", "app|new"]),
    ] {
        let credentials = parse_auth_file(content).unwrap().credentials;
        let actual: Vec<String> = credentials
            .iter()
            .map(|credential| format!("{}|{}", credential.user, credential.password))
            .collect();
        assert_eq!(actual, expected, "{content:?}");
    }
}

#[test]
fn invalid_auth_file_error_names_cause() {
    for (content, cause) in [
        ("", "no user:password"),
        ("# app:secret", "no user:password"),
        ("app:secret\r\nsecret", "line 2 of the file lacks"),
        ("app:", "lacks"),
        (":secret", "lacks"),
        ("\"app:secret\"", "quote"),
        ("snowflake.zookeeper_auth = 'app:secret'", "quote"),
        ("user: app\npassword: secret", "space next to the colon"),
        ("a\0p\0p\0:\0s\0", "control character"),
        ("app:secret\u{200B}", "invisible"),
    ] {
        let error = parse_auth_file(content).unwrap_err();
        assert!(error.detail.contains(cause), "{content:?}: {error}");
    }
}
