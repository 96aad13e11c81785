//! The layouts that a backend uses, each parsed once.

use std::cell::{Cell, RefCell};

use once_cell::sync::OnceCell;
use snowflake_core::error::{Error, Result};
use snowflake_core::layout::Layout;

use super::layout_record::{self, RECORD_NAME, RecordVersion};
use crate::guc;
use crate::pg::cached_ref::CachedRef;
use crate::pg::datum::TextArgument;
use crate::pg::ereport::OrRaise;
use crate::pg::server;
use crate::shared::state::attach_shared_state;

const CACHE_CAPACITY: usize = 16;

struct CachedLayout {
    text: Box<[u8]>,
    layout: Layout,
}

thread_local! {
    /// The most recently parsed layout comes first.
    static CACHE: RefCell<Vec<CachedLayout>> = const { RefCell::new(Vec::new()) };

    /// The latest state of the database's record that was equal to the setting.
    static MATCHING_RECORD: Cell<Option<(&'static Layout, RecordVersion)>> = const { Cell::new(None) };

    /// The latest valid value of `snowflake.layout`.
    static PARSED_SETTING: RefCell<Option<(String, &'static Layout)>> = const { RefCell::new(None) };

    /// The latest layout that a restore used instead of the setting.
    static RESTORED_LAYOUT: Cell<&'static Layout> = const { Cell::new(&Layout::DEFAULT) };
}

/// Set when the database's record has been checked in this transaction.
static SERVER_LAYOUT: CachedRef<Layout> = CachedRef::new();

/// The layout for a call without a layout argument. Raises an error if the database has recorded
/// another layout than the setting, except during a restore.
#[inline(always)]
pub fn get_server_layout() -> &'static Layout {
    SERVER_LAYOUT
        .get()
        .unwrap_or_else(|| SERVER_LAYOUT.set(check_record().or_raise()))
}

/// Fails if the database has recorded another layout than the setting, also during a restore.
pub fn get_generation_layout() -> Result<&'static Layout> {
    let setting = get_layout_setting()?;
    check_matches_record(setting, get_server_layout())?;
    Ok(setting)
}

/// The setting can have been chosen after `CREATE EXTENSION`, which recorded the default.
fn check_matches_record(setting: &Layout, recorded: &Layout) -> Result<()> {
    setting.check_matches(recorded, RECORD_NAME).map_err(|error| {
        let hint = format!(
            "If this database has no IDs yet, run UPDATE snowflake_layout SET layout = '{setting}'. \
             Otherwise: {}",
            error.hint
        );
        Error::new(error.kind, &error.detail, hint)
    })
}

pub fn clear_server_layout_cache() {
    SERVER_LAYOUT.clear();
}

/// Whether the server has generated IDs, so that [`get_layout_setting`] can no longer change.
pub fn is_layout_fixed() -> bool {
    get_fixed_layout().is_some()
}

fn get_fixed_layout() -> Option<&'static Layout> {
    static FIXED_LAYOUT: OnceCell<Layout> = OnceCell::new();
    let read_layout = || attach_shared_state().get_fixed_layout().ok_or(());
    FIXED_LAYOUT.get_or_try_init(read_layout).ok()
}

/// The layout of the server's IDs, or `snowflake.layout` until it has generated one.
pub fn get_layout_setting() -> Result<&'static Layout> {
    if let Some(layout) = get_fixed_layout() {
        return Ok(layout);
    }
    let text = guc::read_layout_text();
    PARSED_SETTING.with_borrow_mut(|parsed| match parsed {
        Some((parsed_text, layout)) if *parsed_text == text => Ok(*layout),
        _ => {
            let layout: &Layout = Box::leak(Box::new(text.parse()?));
            *parsed = Some((text, layout));
            Ok(layout)
        }
    })
}

#[cold]
#[inline(never)]
fn check_record() -> Result<&'static Layout> {
    let setting = get_layout_setting()?;
    if MATCHING_RECORD
        .get()
        .is_some_and(|(layout, version)| layout == setting && version.is_current())
    {
        return Ok(setting);
    }
    let Some(record) = layout_record::read_record()? else {
        return Ok(setting);
    };
    if record.layout != *setting && server::is_restoring_dump() {
        // The dump's generated columns, constraints and indexes must be computed with its layout.
        if *RESTORED_LAYOUT.get() != record.layout {
            RESTORED_LAYOUT.set(Box::leak(Box::new(record.layout)));
        }
        return Ok(RESTORED_LAYOUT.get());
    }
    check_matches_record(setting, &record.layout)?;
    MATCHING_RECORD.set(Some((setting, record.version)));
    Ok(setting)
}

#[inline(always)]
pub fn get_layout_bytes(text: TextArgument<'_>) -> Result<&[u8]> {
    text.read_bytes(Layout::MAX_TEXT_LENGTH, Layout::text_too_long_error)
}

/// Parses the layout argument of a function.
#[inline(always)]
pub fn parse_layout_cached(text: TextArgument<'_>) -> Layout {
    let text = get_layout_bytes(text).or_raise();
    CACHE.with_borrow_mut(|cache| {
        let index = cache.iter().position(|entry| *entry.text == *text);
        let index = index.unwrap_or_else(|| parse_and_cache_layout(cache, text));
        cache[index].layout
    })
}

/// Returns the index of the new entry.
#[cold]
fn parse_and_cache_layout(cache: &mut Vec<CachedLayout>, text: &[u8]) -> usize {
    let layout = Layout::parse_for_decoding(&String::from_utf8_lossy(text)).or_raise();
    cache.truncate(CACHE_CAPACITY - 1);
    cache.insert(
        0,
        CachedLayout {
            text: text.into(),
            layout,
        },
    );
    0
}
