-- Indexes, and the primary key, unique and exclusion constraints that own one. As in a dump, a
-- partitioned index is created on the parent only, and each partition's index is then attached.
SELECT requested.*, jsonb_build_object(
    'relation', indrelid::bigint, 'owner', index.relowner::bigint,
    'schema', index.relnamespace, 'tablespace', index.reltablespace,
    'target', CASE WHEN conname IS NULL THEN 'INDEX ' || name
                   ELSE format('CONSTRAINT %I ON %s', conname, indrelid::regclass) END,
    'drop', CASE WHEN index.relispartition THEN NULL
                 -- Only CASCADE drops a partition's constraint that is attached to a plain index.
                 WHEN conname IS NULL THEN concat('DROP INDEX ', name, (
                     SELECT ' CASCADE' FROM pg_partition_tree(indexrelid)
                     JOIN pg_constraint attached ON attached.conindid = relid
                     WHERE attached.contype IN ('p', 'u', 'x') LIMIT 1))
                 ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', indrelid::regclass, conname) END,
    'create', CASE WHEN conname IS NULL THEN pg_get_indexdef(indexrelid) ELSE concat(
        format('ALTER TABLE ONLY %s ADD CONSTRAINT %I ', indrelid::regclass, conname),
        left(constraint_text, length(constraint_text) - length(deferral)),
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(index.reloptions) WHERE contype <> 'x'),
        deferral) END,
    'attach', (SELECT format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, name)
               FROM pg_inherits WHERE inhrelid = indexrelid),
    'properties', ARRAY[
        (SELECT format('ALTER INDEX %s SET TABLESPACE %I', name, spcname) FROM pg_tablespace
         WHERE oid = index.reltablespace),
        (SELECT format('COMMENT ON INDEX %s IS %L', name, description) FROM pg_description
         WHERE (objoid, classoid) = (indexrelid, index.tableoid) AND conname IS NOT NULL),
        CASE WHEN indisclustered
            THEN format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, index.relname) END,
        CASE WHEN indisreplident THEN format(
            'ALTER TABLE ONLY %s REPLICA IDENTITY USING INDEX %I', indrelid::regclass, index.relname) END],
    'lost_properties', ARRAY(
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s', name, attnum, attstattarget)
        FROM pg_attribute WHERE attrelid = indexrelid AND attstattarget >= 0 ORDER BY attnum),
    'obstacle', CASE WHEN NOT indisvalid THEN 'the index is invalid' END)
FROM requested
LEFT JOIN pg_constraint own ON (own.tableoid, own.oid) = (classid, objid) AND contype IN ('p', 'u', 'x')
JOIN pg_index ON indexrelid = CASE WHEN classid = 'pg_class'::regclass THEN objid ELSE conindid END
JOIN pg_class index ON index.oid = indexrelid,
LATERAL (SELECT indexrelid::regclass::text, pg_get_constraintdef(own.oid),
                concat(CASE WHEN condeferrable THEN ' DEFERRABLE' END,
                       CASE WHEN condeferred THEN ' INITIALLY DEFERRED' END)
) part(name, constraint_text, deferral)
