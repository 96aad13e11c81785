//! Identifies a database object as `pg_depend` does.

use serde::Deserialize;

use crate::database::Oid;

/// The OIDs of the system catalogs, which are the same in every PostgreSQL version.
pub mod class {
    use crate::database::Oid;

    pub const TYPE: Oid = 1247;
    pub const ROUTINE: Oid = 1255;
    pub const RELATION: Oid = 1259;
    pub const DEFAULT: Oid = 2604;
    pub const CONSTRAINT: Oid = 2606;
    pub const STATISTICS: Oid = 3381;
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectAddress {
    pub class: Oid,
    pub oid: Oid,
    /// The column number, or 0 for the whole object.
    pub number: i16,
}

impl ObjectAddress {
    pub fn new(class: Oid, oid: Oid) -> Self {
        Self {
            class,
            oid,
            number: 0,
        }
    }

    pub fn from_relation(oid: Oid) -> Self {
        Self::new(class::RELATION, oid)
    }

    pub fn from_column(oid: Oid, number: i16) -> Self {
        Self {
            class: class::RELATION,
            oid,
            number,
        }
    }

    pub fn is_column(self) -> bool {
        self.number != 0
    }

    /// Returns the relation of a column, and any other object unchanged.
    pub fn to_whole_object(self) -> Self {
        Self::new(self.class, self.oid)
    }
}

/// Returns a `WITH` clause that defines `requested(classid, objid, objsubid)`.
pub fn format_requested_objects(addresses: impl IntoIterator<Item = ObjectAddress>) -> String {
    let rows: Vec<_> = addresses
        .into_iter()
        .map(|address| (address.class, address.oid, address.number))
        .collect();
    let json = serde_json::json!(rows);
    format!(
        "WITH requested(classid, objid, objsubid) AS MATERIALIZED (
             SELECT (address->>0)::oid, (address->>1)::oid, (address->>2)::integer
             FROM unnest(ARRAY(SELECT json_array_elements('{json}'))) address)"
    )
}
