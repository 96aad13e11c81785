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
