//! Plans the writes of the pool node, and the waits that a recovery imposes on claims.

use super::{PendingWrite, Plan, PlanContext, PlannedWrite, WritePlanner};
use crate::error::Result;
use crate::lease::allocator::WorkerIdAllocator;
use crate::lease::high_water_mark::HighWaterMarkManager;
use crate::lease::pool::{
    PoolDecision, StoredPool, claim_delayed_error, copied_store_error, decide_pool_action,
};
use crate::lease::types::LogEvent;
use crate::record::{NodeName, PoolId, PoolRecord, RecoveryId};

impl WritePlanner {
    pub(super) fn check_pool(
        &mut self,
        stored_pool: Option<StoredPool>,
        manager: &mut HighWaterMarkManager<'_>,
        context: &PlanContext,
    ) -> Result<PoolDecision> {
        match decide_pool_action(manager.pool_id(), stored_pool, manager.has_had_lease()) {
            Err(_) if context.is_confirmed => {
                manager.drop_lease();
                manager.set_pool_id(None);
                self.source_lease = None;
                decide_pool_action(None, stored_pool, false)
            }
            result => result,
        }
    }

    pub(super) fn plan_pool_creation(
        &self,
        allocator: &WorkerIdAllocator<'_>,
        manager: &HighWaterMarkManager<'_>,
        context: &PlanContext,
    ) -> Plan {
        // If the store lost a pool, its holders restore it meanwhile. A server that has a lease from
        // before pool ids must register that lease without delay.
        if let Some(wait) = self
            .plan_reconnection_wait(context)
            .filter(|_| manager.lease().is_none())
        {
            return wait;
        }
        let pool = PoolRecord {
            id: PoolId((self.draw_random)()),
            provisional_for: Some(manager.config().duration),
            replaced_id: None,
            recovery_id: None,
            borrow_delay: None,
        };
        plan_pool_write(allocator, pool, Some(LogEvent::PoolCreated(pool.id)))
    }

    pub(super) fn plan_pool_restoration(
        &self,
        allocator: &WorkerIdAllocator<'_>,
        id: PoolId,
        replaced_id: Option<PoolId>,
        manager: &HighWaterMarkManager<'_>,
    ) -> Plan {
        let pool = PoolRecord {
            id,
            provisional_for: None,
            replaced_id,
            recovery_id: Some(RecoveryId((self.draw_random)())),
            borrow_delay: Some(manager.config().duration),
        };
        plan_pool_write(allocator, pool, Some(LogEvent::PoolRestored(id)))
    }

    pub(super) fn join_pool(&mut self, current: PoolId, manager: &mut HighWaterMarkManager<'_>) {
        if let Some(previous) = manager.pool_id().filter(|previous| *previous != current) {
            self.log_events
                .push_back(LogEvent::PoolIdAdopted { previous, current });
        }
        manager.set_pool_id(Some(current));
    }

    /// Announces a recovery in the pool node, or ends one whose registration period has passed.
    pub(super) fn plan_recovery_change(
        &mut self,
        allocator: &WorkerIdAllocator<'_>,
        pool: PoolRecord,
        manager: &HighWaterMarkManager<'_>,
        context: &PlanContext,
    ) -> Option<Plan> {
        let recovery_id = match self
            .registration_timer
            .get_recovery_end(context.registration_period)
        {
            Some(end) if context.now.monotonic < end => {
                self.must_announce_recovery = false;
                return None;
            }
            _ if self.must_announce_recovery => Some(RecoveryId((self.draw_random)())),
            Some(_) => None,
            None => return None,
        };
        Some(plan_pool_write(
            allocator,
            PoolRecord {
                recovery_id,
                borrow_delay: pool.borrow_delay.max(Some(manager.config().duration)),
                ..pool
            },
            None,
        ))
    }

    pub(super) fn plan_recovery_wait(&self, context: &PlanContext) -> Option<Plan> {
        let until = self
            .registration_timer
            .get_recovery_end(context.registration_period)?;
        let reason = claim_delayed_error("The store has lost data.", context.registration_period);
        Some(Plan::Wait { until, reason })
    }

    pub(super) fn plan_reconnection_wait(&self, context: &PlanContext) -> Option<Plan> {
        let until = self
            .registration_timer
            .get_reconnection_end(context.registration_period)?;
        let cause = "The store was unreachable, and may have lost data.";
        (context.now.monotonic < until).then(|| Plan::Wait {
            until,
            reason: claim_delayed_error(cause, context.registration_period),
        })
    }
}

/// A copy has the pool id of its source, and so has the copy of the store in its data.
pub(super) fn check_own_store(
    allocator: &WorkerIdAllocator<'_>,
    manager: &mut HighWaterMarkManager<'_>,
    context: &PlanContext,
) -> Result<()> {
    if allocator.snapshot.is_own_store && manager.is_copy() {
        if !context.is_confirmed {
            return Err(copied_store_error());
        }
        manager.clear_copy_flag();
    }
    Ok(())
}

pub(super) fn read_stored_pool(
    allocator: &WorkerIdAllocator<'_>,
    context: &PlanContext,
) -> Result<Option<StoredPool>> {
    let node = allocator.snapshot.get_node(NodeName::Pool);
    let pool = allocator.read_pool()?.zip(node);
    Ok(pool.map(|(record, node)| StoredPool {
        record,
        age: context.store_time - node.created_at,
        unchanged_for: context.store_time - node.modified_at,
    }))
}

fn plan_pool_write(
    allocator: &WorkerIdAllocator<'_>,
    pool: PoolRecord,
    event: Option<LogEvent>,
) -> Plan {
    Plan::Write(PlannedWrite {
        changes: vec![allocator.build_pool_change(pool)],
        pending: PendingWrite::Pool(event),
    })
}
