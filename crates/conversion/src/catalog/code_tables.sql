-- The tables on which a rewrite or a query may evaluate code that the owner chose: anything but
-- an immutable function written in C.
SELECT DISTINCT relation::bigint AS oid
FROM (
    SELECT conrelid, conbin FROM pg_constraint
    UNION ALL SELECT indrelid, indexprs FROM pg_index
    UNION ALL SELECT indrelid, indpred FROM pg_index
    UNION ALL SELECT stxrelid, stxexprs FROM pg_statistic_ext
    UNION ALL SELECT partrelid, partexprs FROM pg_partitioned_table
    UNION ALL
    SELECT adrelid, adbin FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE attgenerated <> ''
    UNION ALL
    -- Adding a generated column again evaluates the constraints of its domain.
    SELECT attrelid, conbin FROM pg_attribute JOIN pg_constraint ON contypid = atttypid
    WHERE attgenerated <> ''
) expression(relation, tree)
WHERE tree IS NOT NULL AND relation :is_in_scope
  AND (tree ~ '\{COERCETODOMAIN |:(const|result)type \d{5}'
       OR EXISTS (SELECT FROM regexp_matches(tree, 'funcid (\d+)', 'g') function
                  WHERE (SELECT provolatile <> 'i' OR prolang NOT IN (12, 13) -- internal, c
                         FROM pg_proc WHERE oid = function[1]::oid)))
