//! A framework's project and its server. Commands run as a role that is not a superuser.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, fs};

use harness::{
    Server, Session, TempDirectory, find_code_blocks, get_project_path, parse_code_blocks,
    read_pg_config, read_project_file, run_checked,
};

use super::FRAMEWORKS_PAGE;
use crate::support::install_dependencies;

/// The number of books that each project's program inserts.
pub const BOOK_COUNT: i64 = 200;
const WORKER_ID: u32 = 10;

pub struct Framework {
    /// The heading of its recipe. In lowercase, the name of its subdirectory.
    pub name: &'static str,
    /// The argument of `scripts/test-dependencies`.
    pub language: &'static str,
    /// Inserts one author, and then all books together. Prints a line with the IDs that the
    /// inserts returned, and a line with the author and the nested books as JSON.
    pub program_command: &'static str,
    pub book_table: &'static str,
}

/// Returns the text of the manual from `heading` to the next heading of any level.
pub fn read_section(heading: &str) -> String {
    let page = read_project_file(FRAMEWORKS_PAGE);
    let (_, text) = page.split_once(&format!("## {heading}\n")).unwrap();
    text.split("\n##").next().unwrap().to_owned()
}

pub fn build_server() -> Server {
    Server::with_fixed_worker_id(WORKER_ID)
}

pub struct Project {
    framework: &'static Framework,
    pub server: Server,
    directory: TempDirectory,
    dependency_directory: String,
    password: String,
    /// The database of the commands and of `connect`.
    pub database: &'static str,
}

impl Project {
    /// Starts `server`, creates the role and the empty database, and writes the recipe's files.
    pub fn create(framework: &'static Framework, mut server: Server) -> Self {
        server.start();
        let password = format!("{:032x}", fastrand::u128(..));
        server.connect().execute(&format!(
            "CREATE ROLE shop LOGIN CREATEDB PASSWORD '{password}'"
        ));
        let project = Self {
            framework,
            server,
            directory: TempDirectory::default(),
            dependency_directory: install_dependencies(framework.language),
            password,
            database: "shop",
        };
        if framework.language == "node" {
            for name in ["node_modules", "package.json"] {
                let target = format!("{}/{name}", project.dependency_directory);
                symlink(target, project.directory.join(name)).unwrap();
            }
        }
        project.copy_files(&framework.name.to_lowercase());
        project.write_documented_files(framework.name);
        project.run("createdb");
        project
    }

    /// Copies the contents of a subdirectory of `tests/frameworks` into the project.
    pub fn copy_files(&self, subdirectory: &str) {
        run_checked(
            Command::new("cp")
                .arg("-rT")
                .arg(get_project_path("tests/frameworks").join(subdirectory))
                .arg(self.directory.get_root()),
        );
    }

    /// Appends each program block of a section to the file that a comment in the block names.
    pub fn write_documented_files(&self, heading: &str) {
        for block in parse_code_blocks(&read_section(heading)) {
            if ["sh", "sql", "ini"].contains(&block.tag.as_str()) {
                continue;
            }
            let name = block
                .code
                .lines()
                .filter_map(|line| line.strip_prefix("# ").or(line.strip_prefix("// ")))
                .find(|comment| !comment.contains(' '))
                .unwrap_or_else(|| panic!("no comment names the file of:\n{}", block.code));
            let path = self.directory.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let content = fs::read_to_string(&path).unwrap_or_default();
            fs::write(path, content + &block.code).unwrap();
        }
    }

    pub fn read_file(&self, name: &str) -> String {
        self.directory.read_file(name)
    }

    #[track_caller]
    pub fn replace_in_file(&self, name: &str, old_text: &str, new_text: &str) {
        let content = self.read_file(name);
        assert!(content.contains(old_text), "{name} lacks {old_text:?}");
        self.directory
            .write_file(name, content.replace(old_text, new_text));
    }

    /// Runs a shell script in the project, asserts that it succeeds, and returns its output.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        // The script runs as the servers' user, and this process may have written files as root.
        run_checked(
            Command::new("chown")
                .args(["-R", "--reference=.", "."])
                .current_dir(self.directory.get_root()),
        );
        let search_path = format!(
            "{}/bin:{}:{}",
            self.dependency_directory,
            read_pg_config("--bindir"),
            env::var("PATH").unwrap()
        );
        let url = format!(
            "postgresql://shop:{}@127.0.0.1:{}/{}",
            self.password, self.server.port, self.database
        );
        run_checked(
            self.server
                .build_command("/bin/bash")
                .args(["-e", "-c", script])
                .current_dir(self.directory.get_root())
                .env("PATH", search_path)
                .env("PGUSER", "shop")
                .env("PGPASSWORD", &self.password)
                .env("PGDATABASE", self.database)
                .env("DATABASE_URL", url)
                // These disable the telemetry and the update checks of Prisma and npm.
                .env("DO_NOT_TRACK", "1")
                .env("NO_UPDATE_NOTIFIER", "1")
                .env("npm_config_update_notifier", "false")
                .env("npm_config_offline", "true"),
        )
    }

    /// Runs the recipe's `sh` blocks, which create the schema.
    pub fn run_documented_commands(&self) {
        self.run(&find_code_blocks(&read_section(self.framework.name), "sh").concat());
    }

    /// Connects as a superuser.
    pub fn connect(&self) -> Session {
        Session::connect(&self.server.get_url(self.database)).unwrap()
    }

    /// Runs the program on empty tables, and asserts that its inserts return the stored IDs.
    /// Returns the number of books that JavaScript would read exactly from the program's JSON.
    #[track_caller]
    pub fn count_exact_json_books(&self) -> i64 {
        let output = self.run(self.framework.program_command);
        let (returned_ids, json) = output.split_once('\n').unwrap();
        let table = self.framework.book_table;
        let mut session = self.connect();
        session.execute("SET search_path = public, snowflake");
        session.assert_rows(
            &format!(
                "SELECT author_id || ',' || string_agg(id::text, ',' ORDER BY title::integer)
                 FROM {table} GROUP BY author_id"
            ),
            returned_ids,
        );
        session.assert_rows(
            &format!(
                "SELECT worker_id, count(*)
                 FROM unnest(ARRAY[{returned_ids}]) AS id, snowflake_decode(id)
                 WHERE created_at > now() - interval '1 day' GROUP BY worker_id"
            ),
            &format!("{WORKER_ID}|{}", BOOK_COUNT + 1),
        );
        // JavaScript parses a JSON number as a float8.
        session.execute(
            "CREATE FUNCTION pg_temp.parse_id(value jsonb) RETURNS bigint
             RETURN CASE jsonb_typeof(value) WHEN 'number' THEN value::float8::bigint
                                             ELSE (value #>> '{}')::bigint END",
        );
        session.query_i64(&format!(
            "SELECT count(*)
             FROM (VALUES ('{json}'::jsonb)) AS output (author),
                  jsonb_array_elements(author['books']) AS book, {table} AS stored
             WHERE stored.title = book ->> 'title'
               AND stored.id = pg_temp.parse_id(book['id'])
               AND stored.author_id = pg_temp.parse_id(author['id'])
               AND stored.author_id
                   = pg_temp.parse_id(coalesce(book['author_id'], book['authorId'], book['author']))"
        ))
    }

    #[track_caller]
    pub fn assert_exact_ids(&self) {
        assert_eq!(self.count_exact_json_books(), BOOK_COUNT);
    }

    /// Runs `reset_script` and the program twice in a test database, which the script must create.
    #[track_caller]
    pub fn assert_test_database_resets(&mut self, reset_script: &str) {
        self.database = "shop_test";
        for _ in 0..2 {
            self.run(reset_script);
            self.assert_exact_ids();
        }
    }
}
