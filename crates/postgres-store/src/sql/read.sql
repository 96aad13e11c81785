INSERT INTO snowflake_store.resets VALUES ('snowflake_store.nodes'::regclass, now())
ON CONFLICT DO NOTHING;

-- The first three columns are the same in each row, and there is at least one row.
SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint,
       floor(extract(epoch FROM reset_at) * 1000)::bigint,
       floor(extract(epoch FROM now()) * 1000)::bigint,
       name,
       data,
       version,
       floor(extract(epoch FROM created_at) * 1000)::bigint,
       floor(extract(epoch FROM modified_at) * 1000)::bigint,
       session_id
FROM snowflake_store.resets
LEFT JOIN (
    SELECT name, data, version, created_at, modified_at, NULL::bigint AS session_id
    FROM snowflake_store.nodes
    WHERE {name_filter}
    UNION ALL
    SELECT name, data, 0, created_at, created_at, session_id
    FROM snowflake_store.live_nodes
    WHERE ({name_filter}) AND expires_at > now()
) AS node ON true
WHERE table_oid = 'snowflake_store.nodes'::regclass;
