//! Time, polling and threads.

use std::fmt::Debug;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// Only a failing test reaches this timeout, so it allows for a heavily loaded machine.
const WAIT_TIMEOUT: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn sleep_ms(duration_ms: u64) {
    std::thread::sleep(Duration::from_millis(duration_ms));
}

/// Returns the host's time, which `Server::set_clock_offset` does not affect.
pub fn read_unix_ms() -> i64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    since_epoch.as_millis() as i64
}

/// Calls `read_value` until `is_expected` accepts its result, and returns that result. On timeout,
/// panics with the last value.
#[track_caller]
pub fn wait_for_value<T: Debug>(
    description: &str,
    mut read_value: impl FnMut() -> T,
    is_expected: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        let value = read_value();
        if is_expected(&value) {
            return value;
        }
        assert!(
            Instant::now() < deadline,
            "timed out waiting for: {description}\nlast value: {value:?}"
        );
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[track_caller]
pub fn wait_until(description: &str, condition: impl FnMut() -> bool) {
    wait_for_value(description, condition, |is_true| *is_true);
}

/// Runs `task` on each item in a separate thread, and returns the results in the order of `items`.
pub fn run_in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .into_iter()
            .map(|item| scope.spawn(|| task(item)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}
