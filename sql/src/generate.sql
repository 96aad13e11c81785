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
