//! Executes a conversion: all of it, or nothing.

use std::collections::HashSet;

use snowflake_conversion::{ConversionPlan, ConversionRequest, RelationLock};

use super::locking::LockAcquisition;
use super::planning::{build_executable_plan, send_warnings};
use crate::pg::encoding::send_notice;
use crate::pg::spi::execute_sql;
use crate::pg::transaction::{CatchErrors, run_as_role, run_subtransaction};

enum AttemptOutcome {
    Executed(ConversionPlan),
    LockUnavailable,
    /// The schema has changed since the last plan, and the new one needs these locks.
    LocksChanged(Vec<RelationLock>),
}

/// Returns the plan that was executed. `locks` are those of a plan that was made without locks.
pub fn execute_conversion(request: &ConversionRequest, locks: Vec<RelationLock>) -> ConversionPlan {
    let mut acquisition = LockAcquisition::new(locks);
    loop {
        let outcome = run_subtransaction(
            CatchErrors::LockTimeout,
            || attempt_conversion(request, &mut acquisition),
            |outcome| matches!(outcome, AttemptOutcome::Executed(_)),
        );
        match outcome {
            Ok(AttemptOutcome::Executed(plan)) => return plan,
            Ok(AttemptOutcome::LocksChanged(locks)) => acquisition.locks = locks,
            Ok(AttemptOutcome::LockUnavailable) | Err(_) => {}
        }
        acquisition.wait_before_retry();
    }
}

fn attempt_conversion(
    request: &ConversionRequest,
    acquisition: &mut LockAcquisition,
) -> AttemptOutcome {
    if !acquisition.try_acquire_all() {
        return AttemptOutcome::LockUnavailable;
    }
    // Only now can no other session change the tables or their rows.
    let plan = build_executable_plan(request);
    let locked: HashSet<_> = acquisition.locks.iter().map(|lock| lock.oid).collect();
    if !plan.locks.iter().all(|lock| locked.contains(&lock.oid)) {
        return AttemptOutcome::LocksChanged(plan.locks);
    }
    send_warnings(&plan);
    for statement in &plan.statements {
        if let Some(message) = &statement.progress {
            send_notice(message);
        }
        run_as_role(statement.role, || execute_sql(&statement.sql));
    }
    AttemptOutcome::Executed(plan)
}
