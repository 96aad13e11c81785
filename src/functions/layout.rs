//! The functions behind the view `snowflake_layout`.

use snowflake_core::error::{Error, ErrorKind, Result};
use snowflake_core::layout::Layout;

use crate::backend::layout_record::{self, RECORD_NAME};
use crate::backend::{self, layout_cache};
use crate::pg::datum::TextArgument;
use crate::pg::ereport::{self, OrRaise};
use crate::pg::fmgr::sql_functions;

sql_functions! {
    #[symbol = "configured_layout_wrapper"]
    fn format_layout_setting() -> String {
        layout_cache::get_layout_setting().or_raise().to_string()
    }

    #[symbol = "snowflake_recorded_layout"]
    fn format_recorded_layout() -> String {
        read_database_layout().or_raise().to_string()
    }

    #[symbol = "snowflake_record_layout"]
    fn record_layout(layout_text: TextArgument<'_>) -> () {
        try_record_layout(layout_text).or_raise();
    }

    /// Only the objects of release 0.1.0 call this function.
    #[symbol = "check_restored_layout_wrapper"]
    fn check_restored_layout(layout_text: TextArgument<'_>) -> () {
        let layout = parse_server_layout(layout_text).or_raise();
        let setting = layout_cache::get_layout_setting().or_raise();
        setting.check_matches(&layout, "the data being loaded").or_raise();
    }
}

fn parse_server_layout(text: TextArgument<'_>) -> Result<Layout> {
    String::from_utf8_lossy(layout_cache::get_layout_bytes(text)?).parse()
}

fn read_database_layout() -> Result<Layout> {
    match layout_record::read_record()? {
        Some(record) => Ok(record.layout),
        None => layout_cache::get_layout_setting().copied(),
    }
}

fn try_record_layout(text: TextArgument<'_>) -> Result<()> {
    let layout = parse_server_layout(text)?;
    if !layout_record::write_record(&layout) {
        // Any role may restore a dump of release 0.1.0 that has the same layout.
        return check_layout_unchanged(&layout);
    }
    backend::expire_layout_check();
    let setting = layout_cache::get_layout_setting();
    if let Err(error) = setting.and_then(|setting| setting.check_matches(&layout, RECORD_NAME)) {
        ereport::log_warning(&error);
    }
    Ok(())
}

fn check_layout_unchanged(new_layout: &Layout) -> Result<()> {
    let layout = read_database_layout()?;
    if layout == *new_layout {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::LayoutMismatch,
        format!("The new layout is \"{new_layout}\", but {RECORD_NAME} has \"{layout}\"."),
        "Only the owner of the database can record another layout. Run the restore or the \
         statement as that role.",
    ))
}
