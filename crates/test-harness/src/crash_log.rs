//! Finds crashes in a PostgreSQL server log.

/// Adds the process type and the SQLSTATE to each line, for `find_unexpected_crashes`.
pub const LOG_LINE_PREFIX: &str = "%m [%p] %b %e ";

const CRASH_PATTERNS: [&str; 5] = [
    " PANIC:  ",
    // pgrx reports a Rust panic on the main thread as internal_error.
    " XX000 ERROR:  ",
    " XX000 FATAL:  ",
    // The standard library reports a panic on any other thread.
    " panicked at ",
    "was terminated by signal",
];

/// Returns the log lines that report a crash, except those about `expected_exit_pids`.
pub fn find_unexpected_crashes<'a>(log: &'a str, expected_exit_pids: &[i32]) -> Vec<&'a str> {
    let mut is_shutting_down = false;
    let mut crash_lines = Vec::new();
    for line in log.lines() {
        if line.ends_with(" shutdown request") {
            is_shutting_down = true;
        } else if line.contains("LOG:  starting PostgreSQL") {
            is_shutting_down = false;
        }
        let is_expected = expected_exit_pids
            .iter()
            .any(|pid| line.contains(&format!("(PID {pid})")));
        if !is_expected && is_crash(line, is_shutting_down) {
            crash_lines.push(line);
        }
    }
    crash_lines
}

fn is_crash(line: &str, is_shutting_down: bool) -> bool {
    if let Some((process, exit_code)) = line.split_once(" exited with exit code ") {
        // PostgreSQL's processes exit with 1 after an ordinary error. The extension's background
        // worker should exit only when the server shuts down.
        let is_early_worker_exit = process.contains("\"snowflake worker\"") && !is_shutting_down;
        return is_early_worker_exit || !matches!(exit_code, "0" | "1");
    }
    // An ERROR ends the background worker, with the same exit code as a clean shutdown.
    let is_worker_error = line.contains("] snowflake worker ") && line.contains(" ERROR:  ");
    is_worker_error || CRASH_PATTERNS.iter().any(|pattern| line.contains(pattern))
}
