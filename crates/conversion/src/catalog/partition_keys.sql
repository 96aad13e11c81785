SELECT partrelid::bigint AS relation, partstrat AS strategy, partattrs[0] AS first_column,
       -- Each column that a partition key uses depends on its own table.
       ARRAY(SELECT objsubid FROM pg_depend
             WHERE classid = 'pg_class'::regclass AND objid = partrelid AND objsubid > 0
               AND refclassid = classid AND refobjid = partrelid AND deptype = 'i') AS columns
FROM pg_partitioned_table
ORDER BY partrelid
