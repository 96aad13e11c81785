//! The event trigger behind `snowflake.convert_new_tables`. It runs with the privileges of the role
//! that ran the statement.

use snowflake_conversion::build_new_keys_request;

use super::executor::execute_conversion;
use super::planning::{CurrentDatabase, build_executable_plan, send_warnings};
use crate::guc;
use crate::pg::event_trigger::{
    DdlStatement, EventTriggerHandler, is_predefined_statement, run_with_local_settings,
};
use crate::pg::fmgr::sql_functions;
use crate::pg::transaction::set_function_setting;

sql_functions! {
    #[symbol = "snowflake_convert_new_tables"]
    fn handle_ddl_command_end() -> EventTriggerHandler {
        EventTriggerHandler(|statement| {
            if guc::read_convert_new_tables() && !is_predefined_statement() {
                run_with_local_settings(|| convert_new_keys(&statement));
            }
        })
    }
}

fn convert_new_keys(statement: &DdlStatement) {
    set_function_setting("search_path", "pg_catalog, pg_temp");
    let Some(request) = build_new_keys_request(&CurrentDatabase, statement.adds_primary_key) else {
        return;
    };
    let plan = build_executable_plan(&request);
    if plan.statements.is_empty() {
        send_warnings(&plan);
    } else {
        execute_conversion(&request, plan.locks);
    }
}
