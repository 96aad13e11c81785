SELECT ARRAY[classid::bigint, objid::bigint, objsubid] AS dependent,
       ARRAY[refclassid::bigint, refobjid::bigint, refobjsubid] AS referenced,
       deptype AS kind
FROM pg_depend
WHERE refobjid >= 16384 AND refclassid <> 'pg_namespace'::regclass AND deptype NOT IN ('e', 'x')
  AND refobjid :is_in_scope
  -- A TOAST table's index is dropped and created with its table.
  AND NOT EXISTS (SELECT FROM pg_class WHERE (tableoid, oid, relkind) = (refclassid, refobjid, 't'))
