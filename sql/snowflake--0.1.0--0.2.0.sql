\echo Use "ALTER EXTENSION snowflake UPDATE" to load this file. \quit

-- The layout record: a view replaces the table.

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

-- A restore with disabled triggers can have added a second row, and a TRUNCATE can have left none.
SELECT snowflake_internal_record_layout(coalesce(
    (SELECT layout FROM snowflake_layout ORDER BY ctid DESC LIMIT 1), snowflake_internal_layout()));

DROP TRIGGER admit_layout ON snowflake_layout;
DROP FUNCTION snowflake_internal_admit_layout(), snowflake_internal_check_layout(text);
REVOKE INSERT ON snowflake_layout FROM PUBLIC;
ALTER EXTENSION snowflake DROP TABLE snowflake_layout;

-- Recreating the objects that depend on the table could run their owners' code as a superuser.
DO $$
BEGIN
    DROP TABLE snowflake_layout;
EXCEPTION WHEN dependent_objects_still_exist THEN
    ALTER TABLE snowflake_layout RENAME TO snowflake_layout_old;
    RAISE WARNING 'table snowflake_layout was renamed to snowflake_layout_old, because other objects depend on it'
        USING HINT = 'Recreate those objects with the view snowflake_layout, and drop the table.';
END
$$;

CREATE VIEW snowflake_layout AS SELECT snowflake_internal_recorded_layout() AS layout;
COMMENT ON VIEW snowflake_layout IS 'the layout of the snowflake IDs in this database';

-- A dump of release 0.1.0 inserts its layout.
CREATE TRIGGER write_layout INSTEAD OF INSERT OR UPDATE ON snowflake_layout
    FOR EACH ROW EXECUTE FUNCTION snowflake_internal_write_layout();
GRANT SELECT, INSERT ON snowflake_layout TO PUBLIC;
GRANT UPDATE ON snowflake_layout TO pg_database_owner;
GRANT EXECUTE ON FUNCTION snowflake_internal_recorded_layout(), snowflake_internal_record_layout(text)
    TO PUBLIC;

-- Generating.

ALTER FUNCTION snowflake_last() PARALLEL UNSAFE;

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

-- Decoding. The planner no longer rewrites snowflake_decode().

CREATE OR REPLACE FUNCTION snowflake_decode(
    id bigint,
    OUT created_at timestamptz, OUT datacenter_id integer, OUT worker_id integer,
    OUT sequence integer
)
    AS 'MODULE_PATHNAME', 'snowflake_decode' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION snowflake_decode(
    id bigint, layout text,
    OUT created_at timestamptz, OUT datacenter_id integer, OUT worker_id integer,
    OUT sequence integer
)
    AS 'MODULE_PATHNAME', 'snowflake_decode_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

DROP FUNCTION
    snowflake_internal_decode_support(internal),
    snowflake_internal_decode(bigint), snowflake_internal_decode(bigint, text),
    snowflake_internal_field(bigint, integer), snowflake_internal_field(bigint, integer, text);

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
    snowflake_internal_last_id_before(timestamptz, text),
    snowflake_internal_field_value(float8, integer),
    snowflake_encode(timestamptz, float8, float8, float8),
    snowflake_encode(timestamptz, float8, float8, float8, text)
    TO PUBLIC;

-- Conversion

DROP FUNCTION snowflake_internal_widening_blockers(oid, name, oid),
              snowflake_internal_narrow_columns(oid, name),
              snowflake_internal_column_root(oid, name),
              snowflake_internal_family(oid, name);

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

CREATE OR REPLACE FUNCTION snowflake_convert("table" regclass, "column" name, dry_run boolean DEFAULT false)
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

-- Identity. The view is replaced and not dropped, so that objects which depend on it stay valid.
CREATE FUNCTION snowflake_confirm_identity() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_confirm_identity' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION snowflake_confirm_identity()
    IS 'accepts the current data directory, fixed worker id and pool as this server''s';

ALTER FUNCTION snowflake_internal_status() RENAME TO snowflake_internal_old_status;
CREATE FUNCTION snowflake_internal_status() RETURNS TABLE (
    state text, mode text, datacenter_id integer, worker_id integer, zookeeper_connected boolean,
    lease_remaining_ms bigint, clock_lead_ms bigint, last_error text, last_error_at timestamptz,
    layout text, layout_ends_at timestamptz, claims bigint, renewals bigint,
    zookeeper_failures bigint, state_writes bigint, waits bigint, failed_calls bigint, pid integer,
    pool_id text, worker_id_count integer
) AS 'MODULE_PATHNAME', 'status_wrapper' LANGUAGE c VOLATILE PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION snowflake_internal_status IS 'internal: the row of snowflake_status';

CREATE OR REPLACE VIEW snowflake_status AS
SELECT state, mode, datacenter_id, worker_id, zookeeper_connected,
       lease_remaining_ms::float8 OPERATOR(pg_catalog.*) interval '1 millisecond' AS lease_remaining,
       clock_lead_ms::float8 OPERATOR(pg_catalog.*) interval '1 millisecond' AS clock_lead,
       last_error, last_error_at, layout, layout_ends_at,
       claims, renewals, zookeeper_failures, state_writes, waits, failed_calls, pid, pool_id,
       zookeeper_connected AS store_connected, zookeeper_failures AS store_failures, worker_id_count
FROM snowflake_internal_status();
GRANT EXECUTE ON FUNCTION snowflake_internal_status TO PUBLIC;
DROP FUNCTION snowflake_internal_old_status();
COMMENT ON VIEW snowflake_workers IS 'each worker id that the store records, and its holder';
