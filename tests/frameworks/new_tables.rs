//! Projects with the framework's default keys get snowflake keys from
//! `snowflake.convert_new_tables`. They keep only the JSON code of their recipes.

use harness::find_code_blocks;

use super::project::{Framework, Project, build_server, read_section};
use super::recipes::{DJANGO, RAILS, assert_django_tests_pass, assert_rails_schema_reloads};

const HEADING: &str = "Without changes to the models";

/// Creates a project whose database owner has run the manual's statements.
fn create_default_key_project(framework: &'static Framework, subdirectory: &str) -> Project {
    let project = Project::create(framework, build_server());
    project.copy_files(subdirectory);
    let script = find_code_blocks(&read_section(HEADING), "sql").concat();
    project.run(&format!("psql -X -v ON_ERROR_STOP=1 <<'END'\n{script}END"));
    project
}

#[test]
fn django_default_keys_are_converted() {
    let project = create_default_key_project(&DJANGO, "django_default_keys");
    project.run("rm shop/migrations/0001_snowflake.py");
    project.run_documented_commands();
    project.run("python manage.py makemigrations --check");
    project.assert_exact_ids();

    let mut session = project.connect();
    session.assert_rows(
        "SELECT table_name, data_type, column_default FROM information_schema.columns
         WHERE column_name = 'id' AND table_name IN ('auth_user', 'shop_book_coauthors')
         ORDER BY table_name",
        "auth_user|integer|\nshop_book_coauthors|bigint|snowflake_next()",
    );

    // flush and loaddata reset the sequences that Django expects the keys to have.
    let select_ids = "SELECT array_agg(id ORDER BY id) FROM shop_book";
    let dumped_ids = session.query_text(select_ids);
    project.run(
        "python manage.py dumpdata shop --output shop.json
         python manage.py flush --no-input
         python manage.py loaddata shop.json",
    );
    session.assert_rows(select_ids, &dumped_ids);

    project
        .server
        .run_psql("template1", "CREATE EXTENSION snowflake");
    assert_django_tests_pass(&project);
}

#[test]
fn rails_default_keys_are_converted() {
    let mut project = create_default_key_project(&RAILS, "rails_default_keys");
    project.run_documented_commands();
    project.assert_exact_ids();
    assert_rails_schema_reloads(&mut project);
}
