//! What the check reports about the source code of functions and procedures.

use super::support::TestDatabase;

const TABLES: &str =
    "CREATE TABLE orders (id serial PRIMARY KEY, amount int); CREATE TABLE log (entry int, n int)";

fn define_function(signature: &str, language: &str, body: &str) -> String {
    format!("{TABLES}; CREATE FUNCTION f{signature} LANGUAGE {language} AS $body$ {body} $body$")
}

fn define_trigger(body: &str) -> String {
    let function = define_function(
        "() RETURNS trigger",
        "plpgsql",
        &format!("BEGIN {body}; RETURN NEW; END"),
    );
    format!(
        "{function}; CREATE TRIGGER f BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION f()"
    )
}

#[test]
fn routines_that_use_old_sequences_are_errors() {
    let mut database = TestDatabase::start();
    for (body, reason) in [
        ("NEW.id := nextval('orders_id_seq')", "public.orders_id_seq"),
        (
            "PERFORM CURRVAL('Public.\"orders_id_seq\"')",
            "public.orders_id_seq",
        ),
        (
            "EXECUTE 'SELECT currval(''orders_id_seq'')'",
            "public.orders_id_seq",
        ),
        (
            "PERFORM currval(pg_get_serial_sequence('orders', 'id'))",
            "currval()",
        ),
        ("NEW.id := nextval(TG_TABLE_NAME || '_id_seq')", "nextval()"),
        ("PERFORM lastval()", "lastval()"),
    ] {
        database.assert_refused(&define_trigger(body), "public.f()", reason);
    }
    let argument = format!(
        "{}; CREATE TRIGGER g BEFORE INSERT ON orders EXECUTE FUNCTION f('id', 'orders_id_seq')",
        define_trigger("NULL")
    );
    database.assert_refused(
        &argument,
        "trigger g on public.orders",
        "public.orders_id_seq",
    );
    let unrelated =
        define_trigger("PERFORM nextval('other'); /* lastval() */ NULL -- orders_id_seq\n");
    database.assert_accepted(
        &format!("CREATE SEQUENCE other; {unrelated}"),
        "INSERT INTO orders DEFAULT VALUES",
    );
}

#[test]
fn routines_that_narrow_ids_are_errors() {
    let mut database = TestDatabase::start();
    #[rustfmt::skip]
    let cases = [
        ("(p_order_id int) RETURNS void", "sql", "SELECT", "p_order_id"),
        ("(int) RETURNS int", "sql", "SELECT amount FROM orders o WHERE o.id = $1", "$1"),
        ("(keys int[]) RETURNS void", "sql", "DELETE FROM orders WHERE id = ANY (keys)", "keys"),
        ("(k int) RETURNS void", "sql", "INSERT INTO orders (amount, id) VALUES (0, k)", "k"),
        ("() RETURNS int", "sql", "INSERT INTO orders DEFAULT VALUES RETURNING id", "its result"),
        ("() RETURNS TABLE (a text, b int)", "plpgsql", "BEGIN RETURN QUERY SELECT '', id FROM orders; END", "its result"),
        ("() RETURNS int", "plpgsql", "DECLARE v bigint; BEGIN SELECT max(id) INTO v FROM orders; RETURN v; END", "its result"),
        ("() RETURNS void", "plpgsql", "DECLARE v int; BEGIN INSERT INTO orders DEFAULT VALUES RETURNING id INTO v; END", "v"),
        ("() RETURNS void", "plpgsql", "DECLARE n int; v int4; BEGIN SELECT amount, id FROM orders INTO STRICT n, v; END", "v"),
        ("() RETURNS void", "plpgsql", "DECLARE v integer := (SELECT min(id) FROM orders); BEGIN END", "v"),
        ("() RETURNS void", "plpgsql", "DECLARE v int; BEGIN FOR v IN SELECT id FROM orders LOOP END LOOP; END", "v"),
        ("() RETURNS text", "sql", "SELECT (to_jsonb(orders)->>'id')::int::text FROM orders", "a cast"),
        ("() RETURNS void", "sql", "DELETE FROM orders WHERE id = current_setting('app.order')::int", "a cast"),
        ("() RETURNS text", "sql", "SELECT CAST(id AS integer)::text FROM orders", "a cast"),
    ];
    for (signature, language, body, name) in cases {
        database.run_case(&define_function(signature, language, body), |session| {
            let expected = format!("error|It holds an ID in 32 bits or fewer: {name}.");
            session.assert_rows(
                "SELECT severity, reason FROM snowflake_check_conversion()",
                &expected,
            );
        });
    }
    let counter = define_function(
        "() RETURNS int",
        "plpgsql",
        "DECLARE n int; BEGIN SELECT count(id) INTO n FROM orders; RETURN n; END",
    );
    database.assert_warned(
        &counter,
        "public.f()",
        "32 bits or fewer for: its result, n.",
    );
    let wide = define_function(
        "(order_id bigint) RETURNS text",
        "sql",
        "SELECT amount::text FROM orders WHERE id = order_id",
    );
    database.assert_accepted(&wide, "SELECT f(snowflake_next())");
}

#[test]
fn audit_columns_that_triggers_fill_are_errors() {
    let mut database = TestDatabase::start();
    for body in [
        "INSERT INTO log VALUES (NEW.id, NEW.amount)",
        "INSERT INTO public.log (n, entry) SELECT NEW.id % 4, coalesce(NEW.id, OLD.id)",
        "INSERT INTO log SELECT NEW.*",
        "UPDATE log SET n = 1, entry = NEW.id",
    ] {
        let setup = define_trigger(body);
        database.assert_refused(&setup, "public.log.entry", "public.f() stores an ID in it");
        database.run_case(&setup, |session| {
            session.execute("SELECT snowflake_convert_database(include_columns => '{public.log.entry}'); INSERT INTO orders DEFAULT VALUES");
        });
    }
}

#[test]
fn evaluated_routines_that_need_search_path_are_errors() {
    let mut database = TestDatabase::start();
    let functions = format!(
        "{TABLES}; INSERT INTO orders (amount) VALUES (1);
         CREATE FUNCTION get_rate() RETURNS int IMMUTABLE RETURN 2;
         CREATE FUNCTION add_tax(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n * get_rate(); END';
         CREATE FUNCTION get_total(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT public.add_tax(n)'"
    );
    let check =
        format!("{functions}; ALTER TABLE orders ADD CHECK (id > 0 AND get_total(amount) > 0)");
    database.assert_refused(
        &check,
        "public.add_tax(integer)",
        "names get_rate without a schema",
    );
    let insert = "INSERT INTO orders (amount) VALUES (1)";
    database.assert_accepted(
        &format!("{check}; ALTER FUNCTION add_tax SET search_path FROM CURRENT"),
        insert,
    );
    database.assert_accepted(&functions, insert);
}
