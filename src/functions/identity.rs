//! The function with which an operator confirms the identity of a server.

use pgrx::{PgSqlErrorCode, ereport};

use crate::backend::confirmation;
use crate::pg::ereport::OrRaise;
use crate::pg::fmgr::sql_functions;
use crate::pg::server;

sql_functions! {
    /// EXECUTE is not sufficient, because the function affects every database of the server.
    #[symbol = "snowflake_confirm_identity"]
    fn confirm_identity() -> () {
        if !server::is_superuser() {
            ereport!(
                ERROR,
                PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
                "must be superuser to confirm the snowflake identity of the server"
            );
        }
        confirmation::confirm_identity().or_raise();
    }
}
