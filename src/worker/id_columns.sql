-- The bigint columns whose default, or whose domain's default, is exactly snowflake_next(), also in
-- child tables. Other expressions can give values that only look like IDs.
WITH RECURSIVE id_column(relid, column_name) AS (
    SELECT attrelid, attname
    FROM pg_extension, pg_attribute
    JOIN pg_type ON pg_type.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE extname = 'snowflake'
      AND 'int8'::regtype IN (atttypid, typbasetype)
      AND coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0))
          IN (format('%s.snowflake_next()', extnamespace::regnamespace), 'snowflake_next()')
    UNION
    SELECT inhrelid, column_name FROM id_column JOIN pg_inherits ON inhparent = relid
)
SELECT relid, attnum,
       (SELECT indexrelid
        FROM pg_index
        JOIN pg_opclass ON pg_opclass.oid = indclass[0] AND opcdefault
        JOIN pg_am ON pg_am.oid = opcmethod AND amname = 'btree'
        WHERE indrelid = relid AND indkey[0] = attnum AND indisvalid AND indpred IS NULL
        LIMIT 1)
FROM id_column
JOIN pg_attribute ON attrelid = relid AND attname = column_name
JOIN pg_class ON pg_class.oid = relid AND relkind = 'r' AND relpersistence <> 't'
