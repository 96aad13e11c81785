SELECT oid::bigint, conrelid::bigint AS relation, conkey AS columns,
       confrelid::bigint AS referenced_relation, confkey AS referenced_columns
FROM pg_constraint
WHERE contype = 'f' AND oid :is_in_scope
ORDER BY oid
