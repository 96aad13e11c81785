# Custom queries for postgres_exporter. docs/monitoring.md describes the metrics.
# They read only the server's shared memory, so none of them waits for the store.

snowflake:
  query: |
    SELECT state IN ('ready', 'degraded') AND status.layout = record.layout AS can_generate,
           state = 'degraded' AS degraded,
           mode = 'fixed' AND pg_is_in_recovery() AS fixed_id_standby,
           store_connected,
           extract(epoch FROM lease_remaining)::float8 AS lease_remaining_seconds,
           extract(epoch FROM clock_lead)::float8 AS clock_lead_seconds,
           extract(epoch FROM layout_ends_at - now())::float8 AS layout_remaining_seconds,
           worker_id_count AS worker_ids,
           claims AS claims_total,
           renewals AS renewals_total,
           store_failures AS store_failures_total,
           state_writes AS state_writes_total,
           waits AS waits_total,
           failed_calls AS failed_calls_total
    FROM snowflake_status AS status, snowflake_layout AS record
  metrics:
    - can_generate:
        usage: GAUGE
        description: 1 if snowflake_next() succeeds in this database
    - degraded:
        usage: GAUGE
        description: 1 if the state is degraded
    - fixed_id_standby:
        usage: GAUGE
        description: 1 on a standby with a fixed worker id, which does not generate IDs
    - store_connected:
        usage: GAUGE
        description: 1 if the server is connected to its store
    - lease_remaining_seconds:
        usage: GAUGE
        description: How long the server can generate IDs without its store
    - clock_lead_seconds:
        usage: GAUGE
        description: How far the next ID is ahead of the clock
    - layout_remaining_seconds:
        usage: GAUGE
        description: Time until the layout has no timestamps left
    - worker_ids:
        usage: GAUGE
        description: Worker ids in use, including borrowed ones
    - claims_total:
        usage: COUNTER
        description: Claims of a worker id
    - renewals_total:
        usage: COUNTER
        description: Renewals of the lease
    - store_failures_total:
        usage: COUNTER
        description: Failed requests to the store
    - state_writes_total:
        usage: COUNTER
        description: Writes of the state file
    - waits_total:
        usage: COUNTER
        description: Calls that had to wait
    - failed_calls_total:
        usage: COUNTER
        description: Calls that failed

# One row on each server that holds a worker id from a store.
snowflake_datacenter:
  query: |
    SELECT pool_id, datacenter_id, 2 ^ substring(layout FROM 'worker=([0-9]+)')::integer AS capacity
    FROM snowflake_status
    WHERE pool_id IS NOT NULL AND datacenter_id IS NOT NULL
  metrics:
    - pool_id:
        usage: LABEL
    - datacenter_id:
        usage: LABEL
    - capacity:
        usage: GAUGE
        description: The number of worker ids in the datacenter of this server
