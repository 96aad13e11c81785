//! Which other columns are widened: by foreign key, and by name.

use super::support::{CONVERT, TestDatabase, assert_narrow_columns};

#[test]
fn foreign_keys_are_widened_across_schemas_partitions_and_chains() {
    let mut database = TestDatabase::start();
    let setup = "CREATE SCHEMA sales;
        CREATE TABLE t (id serial PRIMARY KEY, ref int REFERENCES t, other int, UNIQUE (other, id));
        CREATE TABLE sales.detail (ref int PRIMARY KEY REFERENCES t);
        CREATE TABLE note (ref smallint REFERENCES sales.detail ON DELETE CASCADE);
        CREATE TABLE pair (other int, ref int, FOREIGN KEY (other, ref) REFERENCES t (other, id));
        CREATE TABLE line (day int, ref int REFERENCES t) PARTITION BY LIST (day);
        CREATE TABLE line_1 (ref int, day int); ALTER TABLE line ATTACH PARTITION line_1 FOR VALUES IN (1)";
    database.run_case(setup, |session| {
        session.execute("SELECT snowflake_convert('t', 'id'); INSERT INTO t DEFAULT VALUES; INSERT INTO line VALUES (1, snowflake_last())");
        assert_narrow_columns(session, "line.day line_1.day pair.other t.other");
        session.assert_error("INSERT INTO line VALUES (1, 99)", "23503", &[]);
    });
    database.run_case(setup, |session| {
        session.assert_error(
            "SELECT snowflake_convert_database(exclude => '{public.note}')",
            "55S05",
            &["public.note.ref: It is excluded"],
        );
    });
    database.run_case(setup, |session| {
        session.assert_error(
            "SELECT snowflake_convert_database(exclude => '{public.line_1}')",
            "55S05",
            &["public.line_1.ref"],
        );
    });
}

#[test]
fn columns_are_widened_by_name() {
    let mut database = TestDatabase::start();
    let setup = r#"CREATE TABLE users (id serial PRIMARY KEY); CREATE TABLE categories (category_no serial, parent_id int);
        CREATE TABLE countries (id int PRIMARY KEY); CREATE TABLE profiles (user_id int PRIMARY KEY);
        CREATE TABLE users_archive (id int);
        CREATE TABLE posts (profile_id int, user_id int, user_ids int[] DEFAULT '{}', deleted_by_id int, updated_by smallint,
            "userId" int, userid int, id_user int, last_user2_id int, category_no int, target_id int, target_type text,
            country_id int, region_id int REFERENCES countries, paid int, user_count int, id int)"#;
    database.run_case(setup, |session| {
        session.assert_rows(
            "SELECT reason FROM snowflake_check_conversion() WHERE object ~ 'posts.(user_ids|deleted_by_id|target_id)'",
            "It is widened although it has no foreign key: its name suggests that it holds an ID.\n\
             It is widened although it has no foreign key: with target_type it forms a polymorphic reference.\n\
             It is widened although it has no foreign key: its name suggests that it refers to public.users.id.",
        );
        session.execute(CONVERT);
        assert_narrow_columns(session, "countries.id posts.country_id posts.region_id posts.paid posts.user_count posts.id");
        session.execute("INSERT INTO posts (user_ids) VALUES (ARRAY[snowflake_next()]), (DEFAULT)");
    });
    database.run_case(setup, |session| {
        let findings = [
            "public.posts.user_ids: It cannot hold new IDs",
            "ALTER TABLE public.posts ALTER COLUMN user_ids TYPE bigint[]",
        ];
        session.assert_error(
            "SELECT snowflake_convert('users', 'id')",
            "55S05",
            &findings,
        );
    });
    let tenants = "CREATE SCHEMA a CREATE TABLE users (id serial PRIMARY KEY) CREATE TABLE a_posts (user_id int);
        CREATE SCHEMA b CREATE TABLE users (id serial PRIMARY KEY) CREATE TABLE b_posts (user_id int, other_id int);
        CREATE TABLE report (user_id int)";
    database.run_case(tenants, |session| {
        session.execute("SELECT snowflake_convert_database(schemas => '{a}')");
        assert_narrow_columns(session, "b_posts.user_id b_posts.other_id users.id");
    });
    let converted =
        "CREATE TABLE users (id bigint DEFAULT snowflake_next()); CREATE TABLE posts (user_id int)";
    database.run_case(converted, |session| {
        session.execute(CONVERT);
        assert_narrow_columns(session, "");
    });
    let users = "CREATE TABLE users (id serial)";
    database.assert_refused(
        &format!("{users}; CREATE TABLE posts (user_id numeric(10))"),
        "public.posts.user_id",
        "cannot hold new IDs",
    );
    database.assert_warned(
        &format!("{users}; CREATE TYPE pair AS (user_id int)"),
        "public.pair.user_id",
        "cannot hold new IDs",
    );
}
