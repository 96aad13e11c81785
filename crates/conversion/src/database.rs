//! The planner's only access to PostgreSQL.

use serde::de::DeserializeOwned;

pub type Oid = u32;

/// Runs read-only queries that return one `json` value, with `search_path` set to `pg_catalog`.
/// A query sees every committed transaction, at any isolation level. The locks that it takes are
/// released when it returns.
pub trait Database {
    /// Runs `sql` as `role`, or as the caller if that is `None`. A failure aborts the planning.
    fn query(&self, sql: &str, role: Option<Oid>) -> String;

    /// Runs `sql` as the caller, and returns the error message if PostgreSQL rejects it.
    fn try_query(&self, sql: &str) -> Result<String, String>;
}

impl dyn Database + '_ {
    pub(crate) fn read_value<T: DeserializeOwned>(&self, sql: &str) -> T {
        parse_json(&self.query(sql, None))
    }

    pub(crate) fn read_rows<T: DeserializeOwned>(&self, sql: &str) -> Vec<T> {
        self.read_value(&format!("SELECT {}", aggregate_rows(sql)))
    }
}

/// Returns an expression whose value is the rows of `sql` as a JSON array of objects.
pub fn aggregate_rows(sql: &str) -> String {
    format!("(SELECT coalesce(json_agg(result), '[]') FROM ({sql}\n) result)")
}

pub fn parse_json<T: DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).expect("a catalog query returns the fields of its Rust type")
}
