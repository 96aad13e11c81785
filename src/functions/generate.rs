//! The functions that generate IDs.

use pgrx::check_for_interrupts;
use snowflake_core::error::{Error, ErrorKind, Result};

use crate::backend::{generate, last_id};
use crate::pg::datum::BigintArray;
use crate::pg::ereport::OrRaise;
use crate::pg::fmgr::sql_functions;

/// The array then takes 80 MB.
const MAX_BATCH_SIZE: u32 = 10_000_000;

sql_functions! {
    #[symbol = "snowflake_next"]
    fn generate_id() -> i64 {
        generate::try_generate_id().unwrap_or_else(|| generate::generate_id().or_raise()).0
    }

    #[symbol = "snowflake_next_batch"]
    fn generate_batch(count: i32) -> BigintArray {
        BigintArray::new(check_batch_size(count.into()).or_raise(), fill_with_ids)
    }

    #[symbol = "snowflake_batch_size"]
    fn convert_batch_size(count: f64) -> i32 {
        check_batch_size(count).or_raise() as i32
    }

    #[symbol = "snowflake_last"]
    fn get_last_id() -> i64 {
        last_id::get_last_id().or_raise().0
    }
}

fn check_batch_size(count: f64) -> Result<u32> {
    match count as u32 {
        integer @ ..=MAX_BATCH_SIZE if f64::from(integer) == count => Ok(integer),
        _ => Err(Error::new(
            ErrorKind::InvalidBatchSize,
            format!("count is {count}."),
            format!("Pass an integer from 0 to {MAX_BATCH_SIZE}, and call again for more IDs."),
        )),
    }
}

fn fill_with_ids(elements: &mut [i64]) {
    let mut filled_count = 0;
    while filled_count < elements.len() {
        check_for_interrupts();
        let ids = generate::generate_range(elements.len() - filled_count).or_raise();
        for (element, id) in elements[filled_count..].iter_mut().zip(ids.iter()) {
            *element = id.0;
        }
        filled_count += ids.count;
    }
}
