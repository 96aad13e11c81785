//! `snowflake_check_conversion`, `snowflake_convert_database`, `snowflake_convert` and
//! `snowflake.convert_new_tables`. The crate `snowflake_conversion` plans a conversion, and this
//! module executes the plan.

mod executor;
mod locking;
mod new_tables;
mod planning;

use snowflake_conversion::{ConversionRequest, DatabaseOptions, Finding, Statement};
use snowflake_core::error::{Error, ErrorKind, Result};

use crate::pg::datum::RelationOid;
use crate::pg::encoding::{
    EncodedText, Identifier, MAX_ARRAY_BYTES, MAX_ARRAY_LENGTH, NameArray, StringArray, TextArray,
};
use crate::pg::ereport::OrRaise;
use crate::pg::fmgr::sql_functions;
use crate::pg::result_set::ResultRow;

sql_functions! {
    #[symbol = "snowflake_check_conversion"]
    fn check_conversion(
        schemas: Option<NameArray>,
        exclude: Option<TextArray>,
        include_columns: Option<TextArray>,
        ignore: Option<TextArray>,
    ) -> Vec<ResultRow> {
        let request = build_request(schemas, exclude, include_columns, ignore).or_raise();
        planning::build_plan(&request).findings.iter().map(build_finding_row).collect()
    }

    #[symbol = "snowflake_convert_database"]
    fn convert_database(
        schemas: Option<NameArray>,
        exclude: Option<TextArray>,
        include_columns: Option<TextArray>,
        ignore: Option<TextArray>,
        dry_run: Option<bool>,
    ) -> Vec<ResultRow> {
        let request = build_request(schemas, exclude, include_columns, ignore).or_raise();
        let dry_run = dry_run.ok_or_else(|| {
            Error::new(ErrorKind::InvalidArgument, "dry_run is NULL.", "Pass true or false.")
        });
        convert(&request, dry_run.or_raise())
    }

    #[symbol = "snowflake_convert"]
    fn convert_key(table: RelationOid, column: Identifier, dry_run: bool) -> Vec<ResultRow> {
        convert(&ConversionRequest::Key { table: table.0, column: column.0 }, dry_run)
    }
}

fn convert(request: &ConversionRequest, dry_run: bool) -> Vec<ResultRow> {
    let mut plan = planning::build_executable_plan(request);
    if dry_run {
        planning::send_warnings(&plan);
    } else {
        plan = executor::execute_conversion(request, plan.locks);
    }
    plan.statements.iter().map(build_statement_row).collect()
}

fn build_request(
    schemas: Option<NameArray>,
    exclude: Option<TextArray>,
    include_columns: Option<TextArray>,
    ignore: Option<TextArray>,
) -> Result<ConversionRequest> {
    Ok(ConversionRequest::Database(DatabaseOptions {
        schemas: read_list("schemas", schemas)?,
        exclude: read_list("exclude", exclude)?.unwrap_or_default(),
        include_columns: read_list("include_columns", include_columns)?.unwrap_or_default(),
        ignore: read_list("ignore", ignore)?.unwrap_or_default(),
    }))
}

fn read_list<const ARRAY_TYPE: u32>(
    name: &str,
    array: Option<StringArray<ARRAY_TYPE>>,
) -> Result<Option<Vec<String>>> {
    let Some(StringArray(elements)) = array else {
        return Ok(None);
    };
    let elements = elements.ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidArgument,
            format!("{name} has more than {MAX_ARRAY_LENGTH} elements or {MAX_ARRAY_BYTES} bytes."),
            "Pass a smaller array, and convert the schemas in several calls.",
        )
    })?;
    let values = elements.into_iter().collect::<Option<_>>().ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidArgument,
            format!("{name} has a NULL element."),
            "Remove that element.",
        )
    })?;
    Ok(Some(values))
}

fn build_finding_row(finding: &Finding) -> ResultRow {
    ResultRow::default()
        .add_column("severity", finding.severity.get_label())
        .add_column("object", EncodedText(&finding.object))
        .add_column("reason", EncodedText(&finding.reason))
        .add_column("fix", EncodedText(&finding.fix))
}

fn build_statement_row(statement: &Statement) -> ResultRow {
    ResultRow::default()
        .add_column("statement", EncodedText(&statement.sql))
        .add_column("rewrites_table", statement.rewrites_table)
}
