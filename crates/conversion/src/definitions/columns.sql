SELECT requested.*, jsonb_build_object(
    'relation', attrelid::bigint, 'owner', relowner::bigint,
    'target', format('COLUMN %s.%I', attrelid::regclass, attname),
    'acl', attacl::text, 'grant_target', 'TABLE ' || attrelid::regclass,
    'grant_columns', format(' (%I)', attname),
    'generation', CASE WHEN attgenerated <> '' THEN ARRAY[
        format_type(atttypid, atttypmod),
        concat(' COLLATE ' || nullif(attcollation, typcollation)::regcollation,
               ' GENERATED ALWAYS AS (', pg_get_expr(adbin, adrelid), ') ',
               CASE attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END)] END,
    'properties', ARRAY[
        -- From PostgreSQL 18, NOT NULL is a constraint with a definition of its own.
        CASE WHEN attnotnull AND current_setting('server_version_num')::integer < 180000
            THEN format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', attrelid::regclass, attname) END,
        CASE WHEN attstattarget >= 0 THEN prefix || 'STATISTICS ' || attstattarget END,
        (SELECT prefix || '(' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(attoptions)
         -- Recent minor releases keep the column's version there, and pg_dump omits it too.
         WHERE option_name <> 'pg_attver')],
    'lost_properties', ARRAY[
        prefix || 'STORAGE ' || CASE nullif(attstorage, typstorage)
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
        prefix || 'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END])
FROM requested
JOIN pg_attribute ON classid = 'pg_class'::regclass AND (attrelid, attnum) = (objid, objsubid)
JOIN pg_class ON pg_class.oid = attrelid
JOIN pg_type ON pg_type.oid = atttypid
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
format('ALTER TABLE ONLY %s ALTER COLUMN %I SET ', attrelid::regclass, attname) prefix
