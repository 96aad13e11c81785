//! A role converts only what it owns, no code runs with another role's privileges, and names stay
//! text.

use super::support::{CONVERT, TestDatabase, assert_generates_ids};

#[test]
fn role_converts_only_what_it_owns() {
    let mut database = TestDatabase::start();
    database.session.execute(
        "CREATE ROLE app; CREATE ROLE other; GRANT CREATE ON SCHEMA public TO app, other; SET ROLE app;
         CREATE TABLE t (id serial PRIMARY KEY); CREATE VIEW own_view AS TABLE t; GRANT ALL ON t TO other; RESET ROLE",
    );
    #[rustfmt::skip]
    let cases = [
        ("SET ROLE other; CREATE TABLE u (r int REFERENCES t)", "public.u", "belongs to other"),
        ("SET ROLE other; CREATE VIEW v AS TABLE t", "public.v", "belongs to other"),
        ("SET ROLE other; CREATE FUNCTION f() RETURNS bigint RETURN (SELECT max(id) FROM t)", "public.f()", "belongs to other"),
        ("CREATE PUBLICATION p FOR TABLE t WHERE (id > 0)", "publication relation public.t in publication p", "belongs to postgres"),
        ("REVOKE CREATE ON SCHEMA public FROM app", "public.own_view", "GRANT CREATE ON SCHEMA public TO app"),
    ];
    for (setup, object, reason) in cases {
        let setup = format!("{setup}; SET ROLE app");
        database.assert_refused(&setup, object, reason);
        database.run_case(&setup, |session| {
            session.assert_error(
                &format!("SELECT snowflake_convert_database(ignore => ARRAY['{object}'])"),
                "55S05",
                &["cannot be ignored"],
            );
        });
    }
    database.run_case(
        "CREATE TABLE foreign_owned (id serial); SET ROLE app",
        |session| {
            session
                .execute("SELECT snowflake_convert_database(exclude => '{public.foreign_owned}')");
            assert_generates_ids(session, "own_view");
        },
    );
    let hidden_row = "SET ROLE app; CREATE TABLE u (id bigserial); INSERT INTO u VALUES (9e18);
        ALTER TABLE u ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY";
    database.assert_refused(hidden_row, "public.u.id", "not below the next ID");
}

#[test]
fn owner_code_never_runs_as_caller() {
    let mut database = TestDatabase::start();
    database.session.execute(
        "CREATE ROLE app; GRANT CREATE ON SCHEMA public TO app; SET ROLE app;
         CREATE FUNCTION require_app(bigint) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS
             'BEGIN ASSERT current_user = ''app'', ''ran as '' || current_user; RETURN true; END';
         CREATE FUNCTION public.format(text, regclass, name) RETURNS text RETURN require_app(0)::text;
         CREATE FUNCTION public.quote_ident(name) RETURNS text RETURN require_app(0)::text;
         CREATE FUNCTION public.array_position(smallint[], smallint) RETURNS int RETURN require_app(0)::int;
         CREATE TABLE t (id serial PRIMARY KEY CHECK (require_app(1)),
                         valid boolean GENERATED ALWAYS AS (require_app(id)) STORED CHECK (valid AND require_app(2)));
         ALTER TABLE t ADD CHECK (id > 0 AND require_app(3));
         CREATE TABLE u (id bigserial, r int REFERENCES t); CREATE INDEX ON u (r) WHERE require_app(4);
         INSERT INTO t DEFAULT VALUES; INSERT INTO u (r) VALUES (1);
         CREATE MATERIALIZED VIEW m AS SELECT id, require_app(id), require_app(5) AS constant FROM t;
         CREATE INDEX ON m (require_app(id));
         CREATE TABLE p (id serial, r int REFERENCES t, flag boolean) PARTITION BY LIST ((flag = require_app(6)));
         CREATE TABLE p_1 PARTITION OF p DEFAULT; CREATE INDEX ON p (r) WHERE flag = require_app(7);
         CREATE TRIGGER g BEFORE UPDATE OF r ON p FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
         CREATE DOMAIN checked AS int CHECK (require_app(VALUE)); RESET ROLE",
    );
    let literal = "SET ROLE app; CREATE VIEW v AS SELECT id, '{1}'::checked[] FROM t; RESET ROLE";
    database.assert_refused(literal, "public.v", "with the caller's privileges");
    database.assert_refused(
        "CREATE TABLE heir () INHERITS (u)",
        "public.u",
        "would run code of app",
    );
    database.server.connect().execute(CONVERT);
    database.session.execute("SET ROLE app");
    assert_generates_ids(&mut database.session, "t");
}

#[test]
fn unusual_names_stay_text() {
    let mut database = TestDatabase::start();
    let script = r#"CREATE ROLE NAME; CREATE SCHEMA NAME;
        CREATE TABLE NAME.NAME (NAME serial CONSTRAINT "1'; --" PRIMARY KEY, ":x {" int CONSTRAINT NAME REFERENCES NAME.NAME);
        CREATE VIEW public.NAME AS SELECT NAME, ":x {" FROM NAME.NAME AS ":y )";
        COMMENT ON VIEW public.NAME IS $x$'; DROP TABLE x; \' $x$; GRANT SELECT (NAME) ON public.NAME TO NAME;
        CREATE POLICY NAME ON NAME.NAME TO NAME USING (NAME > 0); INSERT INTO NAME.NAME DEFAULT VALUES"#;
    let script = script.replace("NAME", r#""é""'; %s $$ \ (} --""#);
    database.session.execute(&script);
    database.convert_and_compare();

    database
        .session
        .execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let mut session = harness::Session::connect(&database.server.get_url("latin")).unwrap();
    session.execute("CREATE EXTENSION snowflake; CREATE TABLE café (clé serial CONSTRAINT borné CHECK (clé < 9))");
    session.assert_error(
        "SELECT snowflake_convert('café', 'clé')",
        "55S05",
        &[r#"constraint "borné" on public."café""#],
    );
    session.assert_rows(
        r#"SELECT statement FROM snowflake_convert_database(ignore => ARRAY['constraint "borné" on public."café"']) LIMIT 1"#,
        r#"ALTER TABLE public."café" ALTER COLUMN "clé" TYPE bigint"#,
    );
}
