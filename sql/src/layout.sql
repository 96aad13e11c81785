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
