//! Tables in the documentation that list SQLSTATEs or tests.

use harness::{list_project_directory, read_project_file};
use snowflake_core::error::ErrorKind;
use strum::IntoEnumIterator;

use crate::support::assert_contains;

#[test]
fn every_error_has_unique_documented_sqlstate() {
    let page = read_project_file("docs/errors.md");
    for kind in ErrorKind::iter() {
        assert_contains(
            &page,
            &format!("| `{}` | {} |", kind.sqlstate(), kind.message()),
        );
        let row_prefix = format!("| `{}` |", kind.sqlstate());
        assert_eq!(page.matches(&row_prefix).count(), 1, "{kind:?}");
    }
}

#[test]
fn fault_table_names_existing_tests() {
    let source: String = list_project_directory("tests/cluster", ".rs")
        .iter()
        .map(|path| read_project_file(path))
        .collect();
    let page = read_project_file("tests/README.md");
    let (_, table) = page.split_once("| Fault |").unwrap();
    let test_names: Vec<&str> = table
        .lines()
        .skip(2)
        .map(|row| row.rsplit('`').nth(1).expect(row))
        .collect();
    assert!(!test_names.is_empty(), "the fault table has no rows");
    for name in test_names {
        assert!(
            source.contains(&format!("fn {name}()")),
            "tests/cluster has no test {name}"
        );
    }
}
