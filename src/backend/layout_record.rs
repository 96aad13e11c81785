//! The layout that the current database records for its IDs.
//!
//! A table would be truncated, published and reported as a difference by other tools, so the record
//! is in two other objects. A restore overwrites each with the value of the dump's source:
//!
//! - A sequence holds the layout's code. It is part of a dump's data, and is restored after the rows.
//! - The comment of the extension ends with the layout. It is part of a dump's schema, and is
//!   restored before anything that can decode an ID.

use std::ffi::CStr;

use pgrx::pg_sys::Oid;
use snowflake_core::error::Result;
use snowflake_core::layout::Layout;

use crate::pg::sequence::{self, SequenceState};
use crate::pg::{catalog, server};

/// Describes the record in error messages.
pub const RECORD_NAME: &str = "this database's snowflake_layout";

const SEQUENCE_NAME: &CStr = c"snowflake_internal_layout_code";
const COMMENT_PREFIX: &str = "time-ordered 64-bit IDs that are unique across servers, with layout ";

/// Identifies a state of the record. A check for a change is much cheaper than a read.
#[derive(Clone, Copy)]
pub enum RecordVersion {
    Sequence {
        sequence: Oid,
        state: SequenceState,
    },
    /// The objects of release 0.1.0, whose record is a table.
    Table(Oid),
}

impl RecordVersion {
    pub fn is_current(self) -> bool {
        match self {
            Self::Sequence { sequence, state } => sequence::read_state(sequence) == Some(state),
            Self::Table(table) => catalog::is_table(table),
        }
    }
}

pub struct LayoutRecord {
    pub layout: Layout,
    pub version: RecordVersion,
}

/// There is no record while `pg_upgrade` restores it, or if the table of 0.1.0 was truncated.
pub fn read_record() -> Result<Option<LayoutRecord>> {
    if let Some(sequence) = catalog::find_extension_relation(SEQUENCE_NAME) {
        return Ok(read_sequence_record(sequence));
    }
    let table = catalog::find_extension_relation(c"snowflake_layout");
    let Some(table) = table.filter(|table| catalog::is_table(*table)) else {
        return Ok(None);
    };
    // A restore with disabled triggers can have added the layout of its source as a later row.
    let Some(text) = catalog::read_text_column(table, "layout").pop() else {
        return Ok(None);
    };
    Ok(Some(LayoutRecord {
        layout: text.parse()?,
        version: RecordVersion::Table(table),
    }))
}

fn read_sequence_record(sequence: Oid) -> Option<LayoutRecord> {
    let state = sequence::read_state(sequence)?;
    let start_value = sequence::read_start_value(sequence)?;
    // `write_record` sets both values, so they differ after the `setval(…, false)` of a restore. A
    // script that advances every sequence sets `is_called`.
    let is_restored = state.last_value != start_value && !state.is_called;
    let restored_layout = Layout::from_code(state.last_value).filter(|_| is_restored);
    let layout = restored_layout
        .or_else(read_comment_layout)
        .or_else(|| Layout::from_code(start_value))?;
    let version = RecordVersion::Sequence { sequence, state };
    Some(LayoutRecord { layout, version })
}

fn read_comment_layout() -> Option<Layout> {
    let comment = catalog::read_extension_comment()?;
    comment.strip_prefix(COMMENT_PREFIX)?.parse().ok()
}

/// Returns false, and writes nothing, unless the user has the privileges of the database's owner.
pub fn write_record(layout: &Layout) -> bool {
    if !server::has_database_owner_privileges() {
        return false;
    }
    let sequence = catalog::find_extension_relation(SEQUENCE_NAME)
        .expect("the script creates the sequence before this function");
    sequence::restart_as_owner(sequence, layout.to_code());
    catalog::write_extension_comment(&format!("{COMMENT_PREFIX}{layout}"));
    true
}
