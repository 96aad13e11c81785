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
