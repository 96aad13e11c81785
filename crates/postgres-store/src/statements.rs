//! Builds the SQL of each request, and parses its result.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use snowflake_core::live_slots::LiveSlots;
use snowflake_core::record::NodeName;
use snowflake_core::store::{NodeChange, NodeVersion, ReadScope, Snapshot, StoreNode};
use snowflake_core::time::UnixMs;

use crate::error::{DatabaseError, DatabaseResult};
use crate::libpq::Row;

pub const CREATE_TABLES: &str = include_str!("sql/create_tables.sql");

/// The advisory lock of the layout node and the pool node. Each datacenter id is a key too.
const POOL_LOCK_KEY: i64 = -1;

/// What the statements need to know about a session.
pub struct SessionState {
    pub id: i64,
    pub timeout: Duration,
    pub live_node_data: String,
    pub live_slots: LiveSlots,
}

pub struct ReadResult {
    pub snapshot: Snapshot,
    pub server_start_time_us: i64,
    /// When a read first found the last crash, failover or restore of the store.
    pub reset_at: UnixMs,
    pub store_clock: UnixMs,
}

#[derive(Clone, Copy)]
pub enum Durability {
    /// The commit waits for the disk and for the synchronous standbys.
    Synchronous,
    Asynchronous,
}

/// The first statements of each transaction, which override the defaults of the role and the server.
/// The timeout ends a statement that waits for a lock after its client has disconnected.
pub fn build_preamble(durability: Durability, timeout: Duration) -> String {
    let synchronous_commit = match durability {
        Durability::Synchronous => "on",
        Durability::Asynchronous => "off",
    };
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SET LOCAL search_path = pg_catalog, pg_temp;
         SET LOCAL synchronous_commit = {synchronous_commit};
         SET LOCAL statement_timeout = {};\n",
        timeout.as_millis()
    )
}

pub fn build_read(scope: ReadScope) -> String {
    let pool_names = [NodeName::Layout, NodeName::Pool];
    let name_filter = match scope {
        ReadScope::Slot(slot) => {
            let slot_names = [NodeName::Slot(slot), NodeName::Live(slot)];
            let names = format_names(pool_names.into_iter().chain(slot_names));
            format!("name = ANY ({names})")
        }
        ReadScope::Datacenter(id) => format!(
            "name = ANY ({}) OR name LIKE 'slot-{id}-%' OR name LIKE 'live-{id}-%'",
            format_names(pool_names)
        ),
        ReadScope::Pool => "true".into(),
    };
    include_str!("sql/read.sql").replace("{name_filter}", &name_filter)
}

pub fn parse_read(rows: &[Row], session: &SessionState) -> DatabaseResult<ReadResult> {
    let mut snapshot = Snapshot::default();
    for row in rows {
        let Some(name) = NodeName::parse(&String::from_utf8_lossy(&row[3])) else {
            continue;
        };
        let node = StoreNode {
            data: row[4].clone(),
            version: NodeVersion(parse_integer(row, 5)?),
            created_at: UnixMs(parse_integer(row, 6)?),
            modified_at: UnixMs(parse_integer(row, 7)?),
            is_owned_by_session: parse_integer(row, 8).is_ok_and(|id| id == session.id),
        };
        snapshot.nodes.insert(name, node);
    }
    let first_row = get_first_row(rows)?;
    Ok(ReadResult {
        snapshot,
        server_start_time_us: parse_integer(first_row, 0)?,
        reset_at: UnixMs(parse_integer(first_row, 1)?),
        store_clock: UnixMs(parse_integer(first_row, 2)?),
    })
}

pub fn build_write(changes: &[NodeChange], session: &SessionState) -> String {
    let mut lock_keys = BTreeSet::new();
    let mut encoded_changes = Vec::new();
    for change in changes {
        let (name, mut encoded) = encode_change(change, session);
        encoded["name"] = name.to_string().into();
        encoded_changes.push(encoded);
        let datacenter_id = name.get_slot().map(|slot| slot.datacenter_id);
        lock_keys.insert(datacenter_id.map_or(POOL_LOCK_KEY, |id| id.cast_signed().into()));
    }
    let request = json!({
        "session_id": session.id,
        "session_timeout": format_interval(session.timeout),
        "lock_keys": lock_keys,
        "changes": encoded_changes,
    });
    format!(
        "SELECT set_config('snowflake_store.request', {}, true);\n{}",
        quote_literal(&request.to_string()),
        include_str!("sql/write.sql")
    )
}

/// A version is random, because a counter would repeat its values after the store is rolled back.
fn encode_change(change: &NodeChange, session: &SessionState) -> (NodeName, Value) {
    match change {
        NodeChange::Create { name, data } => (
            *name,
            json!({"kind": "create", "data": data, "version": draw_random()}),
        ),
        NodeChange::Update {
            name,
            data,
            expected_version,
        } => (
            *name,
            json!({
                "kind": "update",
                "data": data,
                "version": draw_random(),
                "expected_version": expected_version.0,
            }),
        ),
        NodeChange::CreateEphemeral(slot) => (
            NodeName::Live(*slot),
            json!({"kind": "create_live", "data": session.live_node_data}),
        ),
        NodeChange::Delete(name) => {
            let kind = match name {
                // The row can have expired since the read, and belong to another server now.
                NodeName::Live(slot) if session.live_slots.contains(*slot) => "delete_own_live",
                NodeName::Live(_) => "delete_live",
                _ => "delete",
            };
            (*name, json!({"kind": kind}))
        }
    }
}

/// Returns the store's clock at the write, or `None` after a conflict.
pub fn parse_write(rows: &[Row]) -> DatabaseResult<Option<UnixMs>> {
    let row = get_first_row(rows)?;
    if row[0].is_empty() {
        return Ok(None);
    }
    Ok(Some(UnixMs(parse_integer(row, 0)?)))
}

pub fn build_heartbeat(session: &SessionState) -> String {
    let timeout = quote_literal(&format_interval(session.timeout));
    include_str!("sql/heartbeat.sql")
        .replace("{session_id}", &session.id.to_string())
        .replace("{session_timeout}", &timeout)
        .replace("{names}", &format_names(session.live_slots.list_nodes()))
}

/// Returns whether both nodes of each of the session's slots exist.
pub fn parse_heartbeat(rows: &[Row], session: &SessionState) -> DatabaseResult<bool> {
    let node_count = parse_integer(get_first_row(rows)?, 0)?;
    Ok(node_count == session.live_slots.list_nodes().len() as i64)
}

pub fn draw_random() -> i64 {
    getrandom::u64()
        .expect("the kernel provides random numbers")
        .cast_signed()
}

fn format_names(names: impl IntoIterator<Item = NodeName>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    quote_literal(&format!("{{{}}}", names.join(",")))
}

fn format_interval(duration: Duration) -> String {
    format!("{} ms", duration.as_millis())
}

/// The literal is ASCII, so it has the same value in every encoding. Other characters, which only the
/// name of a holder can have, become `?`, as they do in `snowflake_workers`.
fn quote_literal(text: &str) -> String {
    let escaped = text
        .replace(|character: char| !character.is_ascii(), "?")
        .replace('\\', "\\\\")
        .replace('\'', "''");
    format!("E'{escaped}'")
}

fn get_first_row(rows: &[Row]) -> DatabaseResult<&Row> {
    rows.first()
        .ok_or_else(|| DatabaseError::from_message("a query returned no row".into()))
}

fn parse_integer(row: &Row, column_index: usize) -> DatabaseResult<i64> {
    let text = String::from_utf8_lossy(&row[column_index]);
    text.parse().map_err(|_| {
        DatabaseError::from_message(format!("a query returned \"{text}\" for an integer"))
    })
}
