//! Properties that every object of the extension must have.

use crate::support::{assert_in_range, assert_internal_call_fails, start_default_server};

/// A FROM item with the `classid` and `objid` of each object in the extension.
const EXTENSION_MEMBERS: &str = "
    (SELECT classid, objid FROM pg_depend JOIN pg_extension ON refobjid = pg_extension.oid
     WHERE refclassid = 'pg_extension'::regclass AND extname = 'snowflake' AND deptype = 'e'
    ) AS member";

#[test]
fn every_function_view_and_table_has_comment() {
    let (_server, mut session) = start_default_server();
    let objects = format!(
        "FROM {EXTENSION_MEMBERS} WHERE classid IN ('pg_proc'::regclass, 'pg_class'::regclass)"
    );
    assert_in_range(
        session.query_i64(&format!("SELECT count(*) {objects}")),
        21..,
    );
    session.assert_rows(
        &format!(
            "SELECT pg_describe_object(classid, objid, 0) {objects}
             AND obj_description(objid, classid::regclass::name) IS NULL"
        ),
        "",
    );
}

fn get_sample_argument(type_name: &str) -> &'static str {
    match type_name {
        "bigint" => "1::bigint",
        "integer" => "2",
        "double precision" => "2::float8",
        "text" => "'default'::text",
        "timestamp with time zone" => "now()",
        _ => panic!("add a sample argument of type {type_name}"),
    }
}

/// The C entry points do not check for NULL, so a function that is not STRICT reads an invalid
/// argument.
#[test]
fn c_functions_return_null_for_null_argument() {
    let (_server, mut session) = start_default_server();
    let functions = session.query_text(&format!(
        "SELECT proname, oidvectortypes(proargtypes)
         FROM {EXTENSION_MEMBERS} JOIN pg_proc ON classid = 'pg_proc'::regclass AND objid = oid
         WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'c') AND pronargs > 0
           AND NOT proretset AND prokind <> 'w'"
    ));
    assert_in_range(functions.lines().count(), 20..);
    for function in functions.lines() {
        let (name, type_list) = function.split_once('|').unwrap();
        if type_list == "internal" {
            // Only PostgreSQL can call these functions. The parser rejects even NULL.
            assert_internal_call_fails(&mut session, name, "NULL");
            continue;
        }
        let type_names: Vec<&str> = type_list.split(", ").collect();
        let sample_arguments: Vec<&str> = type_names
            .iter()
            .copied()
            .map(get_sample_argument)
            .collect();
        for (index, type_name) in type_names.iter().enumerate() {
            // The planner folds a constant NULL. The subquery makes the executor pass the NULL.
            for null in [
                format!("NULL::{type_name}"),
                format!("(SELECT NULL::{type_name})"),
            ] {
                let mut arguments = sample_arguments.clone();
                arguments[index] = &null;
                let call = format!("{name}({})", arguments.join(", "));
                session.assert_rows(&format!("SELECT quote_nullable({call}::text)"), "NULL");
            }
        }
    }
}
