-- The block takes its input from a setting and returns its result in another. Its text is constant,
-- so it has one entry in pg_stat_statements.
DO $$
DECLARE
    request jsonb := current_setting('snowflake_store.request');
    own_session_id bigint := request ->> 'session_id';
    session_timeout interval := request ->> 'session_timeout';
    written_at timestamptz;
    change record;
BEGIN
    -- Writes that share a node share a lock, and the keys are sorted, so writes cannot deadlock.
    PERFORM pg_advisory_xact_lock(1936617335, lock_key::integer)
    FROM jsonb_array_elements_text(request -> 'lock_keys') AS lock_key;
    written_at := clock_timestamp();

    FOR change IN
        SELECT * FROM jsonb_to_recordset(request -> 'changes')
            AS (kind text, name text, data text, version bigint, expected_version bigint)
    LOOP
        CASE change.kind
        WHEN 'create' THEN
            INSERT INTO snowflake_store.nodes
            VALUES (change.name, change.data, change.version, written_at, written_at)
            ON CONFLICT DO NOTHING;
        WHEN 'update' THEN
            UPDATE snowflake_store.nodes
            SET data = change.data, version = change.version, modified_at = written_at
            WHERE name = change.name AND version = change.expected_version;
        WHEN 'delete' THEN
            DELETE FROM snowflake_store.nodes WHERE name = change.name;
        WHEN 'create_live' THEN
            DELETE FROM snowflake_store.live_nodes WHERE name = change.name AND expires_at <= written_at;
            INSERT INTO snowflake_store.live_nodes
            VALUES (change.name, change.data, own_session_id, written_at, written_at + session_timeout)
            ON CONFLICT DO NOTHING;
        WHEN 'delete_live' THEN
            DELETE FROM snowflake_store.live_nodes WHERE name = change.name AND expires_at > written_at;
        WHEN 'delete_own_live' THEN
            DELETE FROM snowflake_store.live_nodes WHERE name = change.name AND session_id = own_session_id;
        END CASE;
        IF NOT FOUND THEN
            RAISE no_data_found;
        END IF;
    END LOOP;
    PERFORM set_config('snowflake_store.written_at', floor(extract(epoch FROM written_at) * 1000)::text, true);
EXCEPTION WHEN no_data_found THEN
    -- A conflict is not an error in the store's log.
    PERFORM set_config('snowflake_store.written_at', '', true);
END
$$;

SELECT current_setting('snowflake_store.written_at');
