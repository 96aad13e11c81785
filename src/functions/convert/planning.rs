//! Runs the planner on the current database, and reports its findings.

use snowflake_conversion::{
    ConversionPlan, ConversionRequest, Database, Finding, Oid, SESSION_SETTINGS, plan_conversion,
};
use snowflake_core::error::{Error, ErrorKind};

use crate::pg::encoding::{raise_encoded_error, send_warning};
use crate::pg::spi::query_latest_snapshot;
use crate::pg::transaction::{CatchErrors, run_as_role, run_subtransaction, set_function_setting};

const MAX_REPORTED_ERRORS: usize = 20;

pub struct CurrentDatabase;

impl CurrentDatabase {
    /// The rollback releases the query's locks. Holding them would fill the lock table, and
    /// upgrading them later could deadlock.
    fn query_and_roll_back(
        sql: &str,
        role: Option<Oid>,
        catch: CatchErrors,
    ) -> Result<String, String> {
        let run_query = || {
            run_as_role(role, || {
                query_latest_snapshot(sql).expect("a planner query returns a value")
            })
        };
        run_subtransaction(catch, run_query, |_| false)
    }
}

impl Database for CurrentDatabase {
    fn query(&self, sql: &str, role: Option<Oid>) -> String {
        Self::query_and_roll_back(sql, role, CatchErrors::None).expect("no error is caught")
    }

    fn try_query(&self, sql: &str) -> Result<String, String> {
        Self::query_and_roll_back(sql, None, CatchErrors::AllButInterrupts)
    }
}

pub fn build_plan(request: &ConversionRequest) -> ConversionPlan {
    for (name, value) in SESSION_SETTINGS {
        set_function_setting(name, value);
    }
    plan_conversion(&CurrentDatabase, request)
}

/// Raises an error if the plan has an error finding.
pub fn build_executable_plan(request: &ConversionRequest) -> ConversionPlan {
    let plan = build_plan(request);
    let errors: Vec<&Finding> = plan
        .findings
        .iter()
        .filter(|finding| finding.severity.is_error())
        .collect();
    if errors.is_empty() {
        return plan;
    }
    let format_lines = |get_text: fn(&Finding) -> &str| {
        let reported = errors.iter().take(MAX_REPORTED_ERRORS);
        reported
            .map(|error| format!("{}: {}", error.object, get_text(error)))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let mut detail = format_lines(|error| &error.reason);
    if errors.len() > MAX_REPORTED_ERRORS {
        detail += &format!(
            "\nsnowflake_check_conversion() lists all {} errors.",
            errors.len()
        );
    }
    let mut hint = format_lines(|error| &error.fix);
    hint += match request {
        ConversionRequest::Key { .. } => {
            "\nThe arguments exclude, include_columns and ignore belong to snowflake_convert_database()."
        }
        ConversionRequest::NewKeys(_) => {
            "\nTo keep the key's sequence, run this statement with snowflake.convert_new_tables off."
        }
        ConversionRequest::Database(_) => "",
    };
    raise_encoded_error(&Error::new(ErrorKind::ConversionRefused, detail, hint))
}

pub fn send_warnings(plan: &ConversionPlan) {
    for finding in &plan.findings {
        send_warning(
            &format!("{}: {}", finding.object, finding.reason),
            &finding.fix,
        );
    }
}
