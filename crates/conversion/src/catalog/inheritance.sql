SELECT inhrelid::bigint AS child, inhparent::bigint AS parent
FROM pg_inherits JOIN user_relation ON user_relation.oid = inhrelid
ORDER BY inhrelid, inhseqno
