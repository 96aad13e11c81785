-- The schema has a fixed name, so that every role and search_path finds the same pool.
DO $$
DECLARE
    table_names name[];
BEGIN
    FOR attempt IN 1..2 LOOP
        SELECT coalesce(array_agg(relname), '{}') INTO table_names
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = 'snowflake_store';
        IF table_names @> '{nodes,live_nodes,resets}' THEN
            RETURN;
        END IF;
        -- IF NOT EXISTS does not wait for a concurrent creation.
        PERFORM pg_advisory_xact_lock(1936617335, -2);
    END LOOP;

    -- IF NOT EXISTS would require the CREATE privilege on the database.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'snowflake_store') THEN
        CREATE SCHEMA snowflake_store;
    END IF;
    CREATE TABLE IF NOT EXISTS snowflake_store.nodes (
        name text COLLATE "C" PRIMARY KEY,
        data text NOT NULL,
        version bigint NOT NULL DEFAULT 0,
        created_at timestamptz NOT NULL DEFAULT now(),
        modified_at timestamptz NOT NULL DEFAULT now()
    );
    -- Unlogged, so that a heartbeat waits for neither a disk nor a standby.
    CREATE UNLOGGED TABLE IF NOT EXISTS snowflake_store.live_nodes (
        name text COLLATE "C" PRIMARY KEY,
        data text NOT NULL,
        session_id bigint NOT NULL,
        created_at timestamptz NOT NULL,
        expires_at timestamptz NOT NULL
    );
    -- A crash, a failover and a base backup empty this table, and the restore of a dump changes the
    -- OID of the table nodes. The next read then adds a row.
    IF 'resets' <> ALL (table_names) THEN
        CREATE UNLOGGED TABLE snowflake_store.resets (
            table_oid oid PRIMARY KEY,
            reset_at timestamptz NOT NULL
        );
        INSERT INTO snowflake_store.resets VALUES ('snowflake_store.nodes'::regclass, 'epoch');
    END IF;
END
$$;
