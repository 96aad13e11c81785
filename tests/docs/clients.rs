//! The programs in docs/clients.md, with the real drivers.

use std::os::unix::fs::symlink;

use harness::{Server, find_code_blocks, read_project_file, run_checked};

use crate::support::{install_dependencies, start_default_server};

/// Runs the program tagged `language` with `command`. It must insert one row and print its ID.
fn check_program(server: &Server, language: &str, file_name: &str, command: &[&str]) {
    let page = read_project_file("docs/clients.md");
    server.run_psql("postgres", &find_code_blocks(&page, "sql").concat());
    let [program] = find_code_blocks(&page, language).try_into().unwrap();
    let program_path = server.directory.write_file(file_name, program);
    let output = run_checked(
        server
            .build_command("/usr/bin/env")
            .args(command)
            .arg(program_path),
    );
    let id = server.connect().query_text("SELECT id FROM orders");
    assert_eq!(output.replace(' ', ""), format!(r#"{{"id":"{id}"}}"#));
}

#[test]
fn python_example_prints_exact_id() {
    let (server, _) = start_default_server();
    let python = format!("{}/bin/python", install_dependencies("python"));
    check_program(&server, "python", "example.py", &[&python]);
}

#[test]
fn java_example_prints_exact_id() {
    let (server, _) = start_default_server();
    let command = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        "/usr/share/java/postgresql.jar",
    ];
    check_program(&server, "java", "Example.java", &command);
}

#[test]
fn javascript_example_prints_exact_id() {
    let (server, _) = start_default_server();
    let modules = format!("{}/node_modules", install_dependencies("node"));
    symlink(modules, server.directory.join("node_modules")).unwrap();
    check_program(&server, "javascript", "example.js", &["node"]);
}
