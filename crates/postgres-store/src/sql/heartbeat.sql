-- A row that a write has locked is skipped, so a heartbeat never waits and cannot deadlock.
UPDATE snowflake_store.live_nodes SET expires_at = now() + {session_timeout}::interval
WHERE name IN (
    SELECT name FROM snowflake_store.live_nodes
    WHERE name = ANY ({names}) AND session_id = {session_id} AND expires_at > now()
    FOR UPDATE SKIP LOCKED
);

SELECT (SELECT count(*) FROM snowflake_store.live_nodes
        WHERE name = ANY ({names}) AND session_id = {session_id} AND expires_at > now())
     + (SELECT count(*) FROM snowflake_store.nodes WHERE name = ANY ({names}));
