CREATE FUNCTION snowflake_confirm_identity() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_confirm_identity' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION snowflake_confirm_identity()
    IS 'accepts the current data directory, fixed worker id and pool as this server''s';
