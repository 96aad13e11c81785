CREATE FUNCTION snowflake_internal_status() RETURNS TABLE (
    state text, mode text, datacenter_id integer, worker_id integer, zookeeper_connected boolean,
    lease_remaining_ms bigint, clock_lead_ms bigint, last_error text, last_error_at timestamptz,
    layout text, layout_ends_at timestamptz, claims bigint, renewals bigint,
    zookeeper_failures bigint, state_writes bigint, waits bigint, failed_calls bigint, pid integer,
    pool_id text, worker_id_count integer
) AS 'MODULE_PATHNAME', 'status_wrapper' LANGUAGE c VOLATILE PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION snowflake_internal_status IS 'internal: the row of snowflake_status';

CREATE VIEW snowflake_status AS
SELECT state, mode, datacenter_id, worker_id, zookeeper_connected,
       lease_remaining_ms::float8 OPERATOR(pg_catalog.*) interval '1 millisecond' AS lease_remaining,
       clock_lead_ms::float8 OPERATOR(pg_catalog.*) interval '1 millisecond' AS clock_lead,
       last_error, last_error_at, layout, layout_ends_at,
       claims, renewals, zookeeper_failures, state_writes, waits, failed_calls, pid, pool_id,
       zookeeper_connected AS store_connected, zookeeper_failures AS store_failures, worker_id_count
FROM snowflake_internal_status();
COMMENT ON VIEW snowflake_status IS 'the state of this server''s ID generator';
GRANT EXECUTE ON FUNCTION snowflake_internal_status TO PUBLIC;
GRANT SELECT ON snowflake_status TO PUBLIC;

CREATE FUNCTION snowflake_internal_workers() RETURNS TABLE (
    datacenter_id integer, worker_id integer, live boolean, holder text, reserved_until timestamptz
) AS 'MODULE_PATHNAME', 'workers_wrapper' LANGUAGE c VOLATILE PARALLEL SAFE ROWS 32;
COMMENT ON FUNCTION snowflake_internal_workers IS 'internal: the rows of snowflake_workers';

CREATE VIEW snowflake_workers AS SELECT * FROM snowflake_internal_workers();
COMMENT ON VIEW snowflake_workers IS 'each worker id that the store records, and its holder';
REVOKE ALL ON FUNCTION snowflake_internal_workers FROM PUBLIC;
GRANT EXECUTE ON FUNCTION snowflake_internal_workers TO pg_monitor;
GRANT SELECT ON snowflake_workers TO pg_monitor;
