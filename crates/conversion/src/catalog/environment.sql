SELECT extnamespace::regnamespace::text AS extension_schema,
       caller.oid::bigint AS caller,
       caller.rolsuper AS is_superuser,
       current_setting('transaction_isolation') LIKE 'read %' AS is_read_committed,
       (SELECT bool_and(has_function_privilege('public', oid, 'EXECUTE')) FROM pg_proc
        WHERE proname = 'snowflake_next' AND pronamespace = extnamespace) AS is_generator_public,
       ARRAY(SELECT nspname FROM user_schema) AS schemas,
       ARRAY(SELECT proname FROM pg_proc GROUP BY proname
             HAVING bool_and(pronamespace <> 'pg_catalog'::regnamespace)) AS user_function_names,
       current_setting('max_locks_per_transaction')::integer AS max_locks_per_transaction,
       (SELECT sum(setting::integer) FROM pg_settings
        WHERE name IN ('max_connections', 'autovacuum_max_workers', 'max_worker_processes',
                       'max_wal_senders', 'max_prepared_transactions')) AS process_count,
       ARRAY(SELECT container::bigint
             FROM pg_type, unnest(ARRAY[typarray, CASE WHEN typtype <> 'd' THEN oid END]) container
             WHERE typtype IN ('c', 'd', 'm', 'r') AND oid >= 16384 AND container IS NOT NULL
       ) AS container_types,
       (SELECT json_agg(ARRAY[opcmethod, opcintype]::bigint[]) FROM pg_opclass WHERE opcdefault
       ) AS default_operator_classes
FROM pg_extension, pg_roles caller
WHERE extname = 'snowflake' AND caller.rolname = current_user
