-- These files run with the extension's schema in search_path, and other roles may be able to create
-- objects there. So qualify each built-in function and operator with pg_catalog, and call a function
-- of the extension with its exact argument types. tests/sql/name_resolution.rs checks every object.

-- Records the layout in each database. IDs, indexes and partition bounds depend on it, so it must
-- travel with the data. src/backend/layout_record.rs describes how it is stored.

CREATE FUNCTION snowflake_internal_layout() RETURNS text
    AS 'MODULE_PATHNAME', 'configured_layout_wrapper' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal_layout() IS 'internal: snowflake.layout with every key';

-- With this increment, nextval() fails instead of producing the code of another layout.
CREATE SEQUENCE snowflake_internal_layout_code
    INCREMENT 9223372036854775807 MINVALUE -9223372036854775808 START 1;
COMMENT ON SEQUENCE snowflake_internal_layout_code IS 'internal: snowflake_layout as an integer';
SELECT pg_catalog.pg_extension_config_dump('snowflake_internal_layout_code', '');
GRANT SELECT ON SEQUENCE snowflake_internal_layout_code TO PUBLIC;
GRANT UPDATE ON SEQUENCE snowflake_internal_layout_code TO pg_database_owner;

CREATE FUNCTION snowflake_internal_recorded_layout() RETURNS text
    AS 'MODULE_PATHNAME', 'snowflake_recorded_layout' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal_recorded_layout() IS 'internal: reads snowflake_layout';

CREATE FUNCTION snowflake_internal_record_layout(text) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_record_layout' LANGUAGE c STRICT
    SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION snowflake_internal_record_layout(text)
    IS 'internal: writes snowflake_layout, for the owner of the database';

CREATE FUNCTION snowflake_internal_write_layout() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NEW.layout IS NULL THEN
        RAISE not_null_violation USING MESSAGE = 'the layout must not be NULL';
    END IF;
    EXECUTE format('SELECT %I.snowflake_internal_record_layout($1)', TG_TABLE_SCHEMA)
        USING NEW.layout;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION snowflake_internal_write_layout() IS 'internal: the trigger of snowflake_layout';

CREATE VIEW snowflake_layout AS SELECT snowflake_internal_recorded_layout() AS layout;
COMMENT ON VIEW snowflake_layout IS 'the layout of the snowflake IDs in this database';

-- A dump of release 0.1.0 inserts its layout.
CREATE TRIGGER write_layout INSTEAD OF INSERT OR UPDATE ON snowflake_layout
    FOR EACH ROW EXECUTE FUNCTION snowflake_internal_write_layout();
GRANT SELECT, INSERT ON snowflake_layout TO PUBLIC;
GRANT UPDATE ON snowflake_layout TO pg_database_owner;
GRANT EXECUTE ON FUNCTION snowflake_internal_recorded_layout(), snowflake_internal_record_layout(text)
    TO PUBLIC;

SELECT snowflake_internal_record_layout(snowflake_internal_layout());
CREATE FUNCTION snowflake_internal_next_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'next_support_wrapper' LANGUAGE c STRICT;
COMMENT ON FUNCTION snowflake_internal_next_support(internal)
    IS 'internal: lets COPY insert in batches';

CREATE FUNCTION snowflake_next() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next' LANGUAGE c VOLATILE PARALLEL SAFE
    SUPPORT snowflake_internal_next_support;
COMMENT ON FUNCTION snowflake_next() IS 'a new ID: time-ordered, and unique across servers';

-- COPY evaluates a default for each row whatever its label. The cost keeps the planner from
-- copying the call when it inlines an SQL function that uses its argument twice.
CREATE FUNCTION snowflake_internal_next_in_copy(internal) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next' LANGUAGE c STABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION snowflake_internal_next_in_copy(internal)
    IS 'internal: snowflake_next() as COPY runs it';
GRANT EXECUTE ON FUNCTION snowflake_internal_next_in_copy(internal) TO PUBLIC;

CREATE FUNCTION snowflake_next_batch(count integer) RETURNS bigint[]
    AS 'MODULE_PATHNAME', 'snowflake_next_batch' LANGUAGE c VOLATILE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_next_batch(integer) IS 'up to 10 million new IDs, in increasing order';

-- This overload accepts a bigint or numeric argument, as those of snowflake_encode() do.
CREATE FUNCTION snowflake_internal_batch_size(float8) RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_batch_size' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal_batch_size(float8)
    IS 'internal: the argument of snowflake_next_batch() as an integer';

CREATE FUNCTION snowflake_next_batch(count float8) RETURNS bigint[]
    LANGUAGE sql VOLATILE STRICT PARALLEL SAFE
    RETURN snowflake_next_batch(snowflake_internal_batch_size(count));
COMMENT ON FUNCTION snowflake_next_batch(float8)
    IS 'up to 10 million new IDs, for a count of any numeric type';
GRANT EXECUTE ON FUNCTION snowflake_internal_batch_size(float8), snowflake_next_batch(float8)
    TO PUBLIC;

-- Unsafe, as lastval() is: within a parallel plan, the IDs of other processes are not known yet.
CREATE FUNCTION snowflake_last() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_last' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_last() IS 'the latest ID that this session generated';
CREATE FUNCTION snowflake_decode(
    id bigint,
    OUT created_at timestamptz, OUT datacenter_id integer, OUT worker_id integer,
    OUT sequence integer
)
    AS 'MODULE_PATHNAME', 'snowflake_decode' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_decode(bigint)
    IS 'the fields of an ID';

CREATE FUNCTION snowflake_decode(
    id bigint, layout text,
    OUT created_at timestamptz, OUT datacenter_id integer, OUT worker_id integer,
    OUT sequence integer
)
    AS 'MODULE_PATHNAME', 'snowflake_decode_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_decode(bigint, text)
    IS 'the fields of an ID of the given layout';

CREATE FUNCTION snowflake_timestamp(id bigint) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_timestamp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_timestamp(bigint)
    IS 'the time of an ID';

CREATE FUNCTION snowflake_timestamp(id bigint, layout text) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_timestamp_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_timestamp(bigint, text)
    IS 'the time of an ID of the given layout';

CREATE FUNCTION snowflake_min(created_at timestamptz) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_min' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_min(timestamptz)
    IS 'the least ID of that millisecond';

CREATE FUNCTION snowflake_min(created_at timestamptz, layout text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_min_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_min(timestamptz, text)
    IS 'the least ID of that millisecond in the given layout';

CREATE FUNCTION snowflake_max(created_at timestamptz) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_max' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_max(timestamptz)
    IS 'the greatest ID of that millisecond';

CREATE FUNCTION snowflake_max(created_at timestamptz, layout text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_max_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_max(timestamptz, text)
    IS 'the greatest ID of that millisecond in the given layout';

CREATE FUNCTION snowflake_encode(
    created_at timestamptz, datacenter_id integer, worker_id integer, sequence integer
) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_encode' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_encode(timestamptz, integer, integer, integer)
    IS 'the ID with these fields';

CREATE FUNCTION snowflake_encode(
    created_at timestamptz, datacenter_id integer, worker_id integer, sequence integer, layout text
) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_encode_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_encode(timestamptz, integer, integer, integer, text)
    IS 'the ID with these fields in the given layout';

CREATE FUNCTION snowflake_to_text(id bigint) RETURNS text
    AS 'MODULE_PATHNAME', 'snowflake_to_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_to_text(bigint)
    IS 'an ID as 11 characters that sort like it in the C collation';

CREATE FUNCTION snowflake_from_text(text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_from_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_from_text(text)
    IS 'the ID that snowflake_to_text() gave this text for';

CREATE FUNCTION snowflake_internal_last_id_before(timestamptz) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_last_id_before' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal_last_id_before(timestamptz)
    IS 'internal: the greatest ID with an earlier time, or -1';

-- Not STRICT, since the planner does not inline a strict function whose body has an AND.
CREATE FUNCTION snowflake_between(id bigint, "from" timestamptz, "to" timestamptz) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id OPERATOR(pg_catalog.>) snowflake_internal_last_id_before("from")
       AND id OPERATOR(pg_catalog.<=) snowflake_internal_last_id_before("to");
COMMENT ON FUNCTION snowflake_between(bigint, timestamptz, timestamptz)
    IS 'whether from <= the time of the ID < to';

CREATE FUNCTION snowflake_internal_last_id_before(timestamptz, text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_last_id_before_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal_last_id_before(timestamptz, text)
    IS 'internal: the greatest ID with an earlier time in the given layout, or -1';

CREATE FUNCTION snowflake_between(id bigint, "from" timestamptz, "to" timestamptz, layout text)
    RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id OPERATOR(pg_catalog.>) snowflake_internal_last_id_before("from", layout)
       AND id OPERATOR(pg_catalog.<=) snowflake_internal_last_id_before("to", layout);
COMMENT ON FUNCTION snowflake_between(bigint, timestamptz, timestamptz, text)
    IS 'whether from <= the time of the ID in the given layout < to';

-- These overloads accept bigint and numeric arguments. With bigint instead of the preferred type
-- float8, a call with smallint arguments or untyped parameters would be ambiguous.
CREATE FUNCTION snowflake_internal_field_value(float8, argument_position integer) RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_field_value' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal_field_value(float8, integer)
    IS 'internal: an argument of snowflake_encode() as an integer';

CREATE FUNCTION snowflake_encode(
    created_at timestamptz, datacenter_id float8, worker_id float8, sequence float8
) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN snowflake_encode(
        created_at, snowflake_internal_field_value(datacenter_id, 2),
        snowflake_internal_field_value(worker_id, 3), snowflake_internal_field_value(sequence, 4));
COMMENT ON FUNCTION snowflake_encode(timestamptz, float8, float8, float8)
    IS 'the ID with these fields, which are integers of any numeric type';

CREATE FUNCTION snowflake_encode(
    created_at timestamptz, datacenter_id float8, worker_id float8, sequence float8, layout text
) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN snowflake_encode(
        created_at, snowflake_internal_field_value(datacenter_id, 2),
        snowflake_internal_field_value(worker_id, 3), snowflake_internal_field_value(sequence, 4),
        layout);
COMMENT ON FUNCTION snowflake_encode(timestamptz, float8, float8, float8, text)
    IS 'the ID with these fields, which are integers of any numeric type, in the given layout';

-- Whoever may call a function may call its helpers and overloads, whatever the default privileges
-- are. An overload requires the privilege on the function that it calls.
GRANT EXECUTE ON FUNCTION
    snowflake_internal_last_id_before(timestamptz),
    snowflake_internal_last_id_before(timestamptz, text),
    snowflake_internal_field_value(float8, integer),
    snowflake_encode(timestamptz, float8, float8, float8),
    snowflake_encode(timestamptz, float8, float8, float8, text),
    snowflake_timestamp(bigint), snowflake_timestamp(bigint, text)
    TO PUBLIC;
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
CREATE FUNCTION snowflake_confirm_identity() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_confirm_identity' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION snowflake_confirm_identity()
    IS 'accepts the current data directory, fixed worker id and pool as this server''s';
-- These functions run with the caller's privileges. Their search_path keeps the SQL that they run
-- from resolving a name in a schema that other roles can write to.

CREATE FUNCTION snowflake_check_conversion(
    schemas name[] DEFAULT NULL, exclude text[] DEFAULT NULL, include_columns text[] DEFAULT NULL,
    ignore text[] DEFAULT NULL
) RETURNS TABLE (severity text, object text, reason text, fix text)
    AS 'MODULE_PATHNAME', 'snowflake_check_conversion' LANGUAGE c
    SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION snowflake_check_conversion(name[], text[], text[], text[])
    IS 'what would stop snowflake_convert_database(), or break after it';

CREATE FUNCTION snowflake_convert_database(
    schemas name[] DEFAULT NULL, exclude text[] DEFAULT NULL, include_columns text[] DEFAULT NULL,
    ignore text[] DEFAULT NULL, dry_run boolean DEFAULT false
) RETURNS TABLE (statement text, rewrites_table boolean)
    AS 'MODULE_PATHNAME', 'snowflake_convert_database' LANGUAGE c
    SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION snowflake_convert_database(name[], text[], text[], text[], boolean)
    IS 'moves every serial and identity column, and what refers to it, to snowflake IDs';

CREATE FUNCTION snowflake_convert("table" regclass, "column" name, dry_run boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    AS 'MODULE_PATHNAME', 'snowflake_convert' LANGUAGE c STRICT
    SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION snowflake_convert(regclass, name, boolean)
    IS 'moves a serial or identity column, and what refers to it, to snowflake IDs';

-- This function sets search_path itself, after it has read the session's value to detect a restore.
CREATE FUNCTION snowflake_internal_convert_new_tables() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'snowflake_convert_new_tables' LANGUAGE c;
COMMENT ON FUNCTION snowflake_internal_convert_new_tables()
    IS 'internal: converts the keys that a statement has created';

CREATE EVENT TRIGGER snowflake_convert_new_tables ON ddl_command_end
    WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE', 'CREATE SCHEMA')
    EXECUTE FUNCTION snowflake_internal_convert_new_tables();
COMMENT ON EVENT TRIGGER snowflake_convert_new_tables
    IS 'does nothing unless snowflake.convert_new_tables is on';

CREATE FUNCTION snowflake_backfill(created_at timestamptz, datacenter_id integer) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_backfill' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_backfill(timestamptz, integer)
    IS 'a distinct ID for each row of a window, with the time of the row';
