use proptest::prelude::*;
use snowflake_core::config::{ConfigEntry, is_snowflake_name};
use snowflake_core::error::Result;

/// Checks an entry as if PostgreSQL accepted only `accepted_value`.
fn check_entry(name: &str, value: &str, accepted_value: &str) -> Result<()> {
    let entry = ConfigEntry {
        name: name.into(),
        value: value.into(),
    };
    entry.check(|_, value| value == accepted_value)
}

proptest! {
    #![proptest_config(crate::strategies::build_config())]

    #[test]
    fn entry_error_is_ascii(name in "snowflake\\.(lease|\\PC{0,8})", value in "\\PC{1,8}") {
        prop_assert!(is_snowflake_name(&name));
        let error = check_entry(&name, &value, "").unwrap_err();
        prop_assert!(error.detail.is_ascii(), "{error}");
    }
}

#[test]
fn unknown_name_error_has_nearest_name() {
    for (name, expected) in [
        ("snowflake.datacenter", "datacenter_id"),
        ("snowflake.data_center_id", "datacenter_id"),
        ("Snowflake.DatacentreId", "datacenter_id"),
        ("snowflake.worker", "worker_id"),
        ("snowflake.root", "zookeeper_root"),
        ("snowflake.zookeeper.root", "zookeeper_root"),
        ("snowflake.zookeper", "zookeeper"),
        ("snowflake.lease_duration", "lease"),
        ("snowflake.zookeeper_authfile", "zookeeper_auth_file"),
        ("snowflak.datacenter_id", "datacenter_id"),
        ("snowfalke.datacenter", "datacenter_id"),
        ("snow_flake.layout", "layout"),
        ("pg_snowflake.worker_id", "worker_id"),
        ("snowflake_lease", "lease"),
    ] {
        assert!(is_snowflake_name(name), "{name}");
        let error = check_entry(name, "1", "1").unwrap_err();
        assert!(
            error.detail.ends_with(&format!(" snowflake.{expected}.")),
            "{error}"
        );
    }
}

#[test]
fn names_of_other_programs_are_ignored() {
    for name in [
        "work_mem",
        "app.datacenter_id",
        "snowflake_fdw.account",
        "snowid.worker_id",
        "citus.layout",
    ] {
        assert!(!is_snowflake_name(name), "{name}");
    }
}

#[test]
fn rejected_duration_error_has_range_and_nearest_form() {
    for (value, expected) in [
        ("24 hours", "24h"),
        ("30m", "30min"),
        ("1H", "1h"),
        ("\"1.5 Days\"", "1.5d"),
    ] {
        let error = check_entry("snowflake.lease", value, expected).unwrap_err();
        let suffix = format!("from 2s to 7d; the nearest valid form is '{expected}'.");
        assert!(error.detail.ends_with(&suffix), "{error}");
    }
    let error = check_entry("snowflake.max_lead", "2 hours", "").unwrap_err();
    assert!(error.detail.ends_with("from 0 to 1h."), "{error}");
}

#[test]
fn removed_password_setting_must_be_empty() {
    assert_eq!(check_entry("snowflake.zookeeper_auth", "", ""), Ok(()));
    let error = check_entry("snowflake.zookeeper_auth", "app:Sesame", "app:Sesame").unwrap_err();
    assert!(error.hint.contains("zookeeper_auth_file"), "{error:?}");
    assert!(!format!("{error:?}").contains("Sesame"), "{error:?}");
}
