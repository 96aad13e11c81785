//! Each recipe creates its schema with no drift, keeps IDs exact, and resets a test database.

use harness::{Server, find_code_blocks};

use super::project::{BOOK_COUNT, Framework, Project, build_server, read_section};
use crate::support::{assert_contains, assert_in_range};

pub const DJANGO: Framework = Framework {
    name: "Django",
    language: "python",
    program_command: "python manage.py shell --verbosity 0 --command 'import program'",
    book_table: "shop_book",
};
const SQLALCHEMY: Framework = Framework {
    name: "SQLAlchemy",
    language: "python",
    program_command: "python program.py",
    book_table: "books",
};
pub const RAILS: Framework = Framework {
    name: "Rails",
    language: "ruby",
    program_command: "bin/rails runner program.rb",
    book_table: "books",
};
const DRIZZLE: Framework = Framework {
    name: "Drizzle",
    language: "node",
    program_command: "node program.ts",
    book_table: "books",
};
const TYPEORM: Framework = Framework {
    name: "TypeORM",
    language: "node",
    program_command: "npx tsx program.ts",
    book_table: "books",
};
const PRISMA: Framework = Framework {
    name: "Prisma",
    language: "node",
    program_command: "node program.ts",
    book_table: "books",
};

const RECREATE_DATABASE: &str = r#"dropdb --if-exists "$PGDATABASE"; createdb"#;
const TYPEORM_COMMAND: &str = "npx tsx node_modules/typeorm/cli.js -d data-source.ts";

fn create_migrated_project(framework: &'static Framework, server: Server) -> Project {
    let project = Project::create(framework, server);
    project.run_documented_commands();
    project
}

/// Creates a project whose database had the extension in `public` before the first migration.
fn create_project_with_moved_extension(framework: &'static Framework, model_file: &str) -> Project {
    let project = Project::create(framework, build_server());
    let section = read_section("Moving the extension to its own schema");
    let script = find_code_blocks(&section, "sql").concat();
    project.server.run_psql(
        project.database,
        &format!("CREATE EXTENSION snowflake;\n{script}"),
    );
    project.replace_in_file(model_file, "snowflake.snowflake_next", "snowflake_next");
    project
}

/// Django creates a test database for the tests in `django/shop/tests.py`.
#[track_caller]
pub fn assert_django_tests_pass(project: &Project) {
    assert_contains(&project.run("python manage.py test 2>&1"), "Ran 2 tests");
}

/// Asserts that `db/schema.rb` creates a working test database, whose dump is the same file.
#[track_caller]
pub fn assert_rails_schema_reloads(project: &mut Project) {
    let migrated_schema = project.read_file("db/schema.rb");
    project.assert_test_database_resets("RAILS_ENV=test bin/rails db:test:prepare");
    project.run("rm db/schema.rb; RAILS_ENV=test bin/rails db:schema:dump");
    assert_eq!(project.read_file("db/schema.rb"), migrated_schema);
}

#[track_caller]
fn assert_no_drizzle_drift(project: &Project) {
    // drizzle-kit exits with status 0 after an error.
    assert_contains(&project.run("npx drizzle-kit push"), "No changes detected");
}

#[track_caller]
fn assert_no_typeorm_drift(project: &Project) {
    let output = project.run(&format!("{TYPEORM_COMMAND} schema:log"));
    assert_contains(&output, "Your schema is up to date");
}

#[test]
fn django_keeps_ids_exact() {
    let project = create_migrated_project(&DJANGO, build_server());
    project.run("python manage.py makemigrations --check");
    project.assert_exact_ids();
    assert_django_tests_pass(&project);
}

#[test]
fn sqlalchemy_keeps_ids_exact() {
    let mut project = create_migrated_project(&SQLALCHEMY, build_server());
    project.run("alembic check");
    project.assert_exact_ids();
    project.assert_test_database_resets(&format!("{RECREATE_DATABASE}; alembic upgrade head"));
}

#[test]
fn rails_keeps_ids_exact() {
    let mut project = create_migrated_project(&RAILS, build_server());
    project.assert_exact_ids();
    assert_rails_schema_reloads(&mut project);
}

#[test]
fn drizzle_keeps_js53_ids_exact() {
    let [setting] = find_code_blocks(&read_section(DRIZZLE.name), "ini")
        .try_into()
        .unwrap();
    let (name, value) = setting.trim().split_once(" = ").unwrap();
    let server = build_server().with_setting(name, value.trim_matches('\''));
    let mut project = create_migrated_project(&DRIZZLE, server);
    assert_no_drizzle_drift(&project);
    project.assert_exact_ids();
    project.assert_test_database_resets(&format!("{RECREATE_DATABASE}; npx drizzle-kit migrate"));
}

#[test]
fn drizzle_keeps_64_bit_ids_exact_only_with_json_parser() {
    let project = create_project_with_moved_extension(&DRIZZLE, "schema.ts");
    project.replace_in_file("schema.ts", r#"mode: "number""#, r#"mode: "bigint""#);
    project.run_documented_commands();
    assert_no_drizzle_drift(&project);

    project.write_documented_files("Drizzle with 64-bit IDs");
    project.run(r#"sed -i '1i import "./exact-ids.ts";' program.ts"#);
    project.assert_exact_ids();

    // Registering the parser for another type restores the default JSON parser.
    project.connect().execute("TRUNCATE authors, books");
    project.replace_in_file("exact-ids.ts", "builtins.JSON,", "builtins.XML,");
    assert_in_range(project.count_exact_json_books(), ..BOOK_COUNT / 2);
}

#[test]
fn typeorm_keeps_ids_exact() {
    let mut project = create_migrated_project(&TYPEORM, build_server());
    assert_no_typeorm_drift(&project);
    project.assert_exact_ids();
    project.run("createdb shop_test");
    project.assert_test_database_resets(&format!(
        "{TYPEORM_COMMAND} schema:drop; {TYPEORM_COMMAND} migration:run"
    ));
}

#[test]
fn typeorm_works_with_moved_extension() {
    let project = create_project_with_moved_extension(&TYPEORM, "entities.ts");
    project.run_documented_commands();
    assert_no_typeorm_drift(&project);
    project.run(&format!("{TYPEORM_COMMAND} schema:drop"));
    let mut session = project.connect();
    session.assert_error("TABLE books", "42P01", &[]);
    session.assert_rows("SELECT count(*) FROM snowflake_status", "1");
}

#[test]
fn prisma_keeps_ids_exact() {
    let mut project = create_migrated_project(&PRISMA, build_server());
    project.run("npx prisma db verify --strict");
    project.assert_exact_ids();
    project.assert_test_database_resets(&format!("{RECREATE_DATABASE}; npx prisma db migrate"));
}
