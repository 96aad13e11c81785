//! A model of one backend. Its calls at one reading of the clock are one statement.

use snowflake_core::generator::{Cursor, GenerateError, Generator, IdRange, StatementStart};
use snowflake_core::time::ClockReading;

pub const BACKEND_COUNT: usize = 2;

#[derive(Default)]
pub struct SimulatedBackend {
    cursor: Cursor,
}

impl SimulatedBackend {
    pub fn generate_ids(
        &self,
        generator: &Generator,
        max_count: usize,
        now: ClockReading,
        wake_worker: impl Fn(),
    ) -> Result<IdRange, GenerateError> {
        let statement = StatementStart(now.wall.0 * 1000);
        let cursor = &self.cursor;
        if max_count > 1 {
            return cursor.generate_range(generator, max_count, statement, || now, wake_worker);
        }
        let first = cursor
            .try_use_range(generator, statement)
            .or_else(|| cursor.try_reserve_range(generator, statement, now.wall))
            .map_or_else(
                || cursor.generate_id(generator, statement, || now, wake_worker),
                Ok,
            )?;
        Ok(IdRange { first, count: 1 })
    }
}
