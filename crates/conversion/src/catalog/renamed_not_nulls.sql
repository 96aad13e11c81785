-- The tables with an inherited NOT NULL constraint whose name is not the parent's. From
-- PostgreSQL 18, ALTER COLUMN TYPE would give it the parent's name.
SELECT DISTINCT child.conrelid::bigint AS oid
FROM pg_constraint child
JOIN pg_inherits ON inhrelid = child.conrelid
LEFT JOIN pg_constraint parent ON parent.conrelid = inhparent AND parent.conname = child.conname
WHERE child.contype = 'n' AND child.coninhcount > 0 AND parent.oid IS NULL
  AND child.conrelid :is_in_scope
