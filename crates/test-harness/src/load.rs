//! Clients that generate IDs continuously and record every ID that they receive.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crate::ids::find_order_violation;
use crate::{Server, Session, SqlError, sleep_ms, wait_for_value};

const CLIENT_COUNT: usize = 2;
const PROGRESS_STATEMENT_COUNT: usize = 50;

/// Each query, and the statement that ends its transaction. 300 IDs exceed the range of the initial
/// sequence value, so two servers that use one worker id in one millisecond always collide.
const TRANSACTIONS: [(&str, &str); 2] = [
    (
        "SELECT array_agg(snowflake_next()) FROM generate_series(1, 300)",
        "ROLLBACK",
    ),
    ("SELECT snowflake_next_batch(300)", "COMMIT"),
];

pub struct LoadGenerator {
    state: Arc<LoadState>,
    client_threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct LoadState {
    is_stop_requested: AtomicBool,
    statement_count: AtomicUsize,
    /// The maximum ID of all completed statements.
    max_id: AtomicI64,
    result: Mutex<LoadResult>,
}

#[derive(Default)]
pub struct LoadResult {
    pub ids: Vec<i64>,
    /// Pairs of an ID and a later ID that is not greater. An ID is later if it follows in the same
    /// statement, or if its statement began after the other statement completed.
    pub order_violations: Vec<[i64; 2]>,
    /// Excludes disconnections. `Server` fails the test if an unexpected crash caused one.
    pub errors: Vec<SqlError>,
}

impl LoadGenerator {
    /// Returns when the clients are receiving IDs. They reconnect after a server restart.
    #[track_caller]
    pub fn start(server: &Server) -> Self {
        let state = Arc::new(LoadState::default());
        let spawn_client = |_| {
            let state = Arc::clone(&state);
            let url = server.get_url("postgres");
            std::thread::spawn(move || state.run_client(&url))
        };
        let load = Self {
            client_threads: (0..CLIENT_COUNT).map(spawn_client).collect(),
            state,
        };
        load.wait_for_progress();
        load
    }

    /// Waits until `PROGRESS_STATEMENT_COUNT` more statements have returned IDs.
    #[track_caller]
    pub fn wait_for_progress(&self) {
        let target_count = self.state.statement_count.load(Relaxed) + PROGRESS_STATEMENT_COUNT;
        wait_for_value(
            &format!("{target_count} statements, with the last error"),
            || {
                let last_error = self.state.result.lock().unwrap().errors.last().cloned();
                (self.state.statement_count.load(Relaxed), last_error)
            },
            |(statement_count, _)| *statement_count >= target_count,
        );
    }

    /// Waits for progress and stops. Asserts that there was no error and no order violation.
    #[track_caller]
    pub fn finish(self) -> Vec<i64> {
        self.wait_for_progress();
        let result = self.stop();
        assert_eq!(result.errors.first(), None);
        assert_eq!(result.order_violations.first(), None, "IDs decreased");
        result.ids
    }

    pub fn stop(mut self) -> LoadResult {
        self.state.is_stop_requested.store(true, Relaxed);
        for thread in self.client_threads.drain(..) {
            thread.join().unwrap();
        }
        std::mem::take(&mut self.state.result.lock().unwrap())
    }
}

impl Drop for LoadGenerator {
    fn drop(&mut self) {
        self.state.is_stop_requested.store(true, Relaxed);
    }
}

impl LoadState {
    fn run_client(&self, url: &str) {
        while !self.is_stop_requested.load(Relaxed) {
            if let Ok(mut session) = Session::connect(url)
                && let Err(error) = self.run_queries(&mut session)
                && !error.is_disconnection()
            {
                self.result.lock().unwrap().errors.push(error);
            }
            sleep_ms(10);
        }
    }

    /// Returns at the first error or when a stop is requested.
    fn run_queries(&self, session: &mut Session) -> Result<(), SqlError> {
        while !self.is_stop_requested.load(Relaxed) {
            for (query, end_statement) in TRANSACTIONS {
                session.try_query("BEGIN")?;
                let previous_max_id = self.max_id.load(Relaxed);
                let ids = session.query_ids(query)?;
                self.record_ids(previous_max_id, ids);
                session.try_query(end_statement)?;
                sleep_ms(4);
            }
        }
        Ok(())
    }

    fn record_ids(&self, previous_max_id: i64, ids: Vec<i64>) {
        self.max_id.fetch_max(*ids.last().unwrap(), Relaxed);
        self.statement_count.fetch_add(1, Relaxed);
        let violation =
            find_order_violation(&[previous_max_id, ids[0]]).or_else(|| find_order_violation(&ids));
        let mut result = self.result.lock().unwrap();
        result.order_violations.extend(violation);
        result.ids.extend(ids);
    }
}
