SELECT ARRAY[class::oid::bigint, oid::bigint, number] AS object, kind, subject::bigint, tree::text
FROM (
    SELECT 'pg_constraint'::regclass, oid, 0,
           CASE WHEN contypid = 0 THEN 'check' ELSE 'domain_check' END,
           greatest(conrelid, contypid), conbin
    FROM pg_constraint
    UNION ALL
    SELECT 'pg_class', adrelid, adnum, 'generated_column', adrelid, adbin
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE attgenerated <> ''
    UNION ALL
    SELECT 'pg_class', indexrelid, 0, 'index_keys', indrelid, indexprs FROM pg_index
    UNION ALL
    SELECT 'pg_class', indexrelid, 0, 'other', indrelid, indpred FROM pg_index
    UNION ALL
    SELECT 'pg_class', partrelid, 0, 'other', partrelid, partexprs FROM pg_partitioned_table
    UNION ALL
    SELECT 'pg_class', ev_class, 0, 'view', ev_class, ev_action
    FROM pg_rewrite WHERE rulename = '_RETURN'
    UNION ALL
    SELECT 'pg_rewrite', oid, 0, 'other', ev_class, tree
    FROM pg_rewrite, LATERAL (VALUES (ev_qual), (ev_action)) part(tree) WHERE rulename <> '_RETURN'
    UNION ALL
    SELECT 'pg_policy', oid, 0, 'other', polrelid, tree
    FROM pg_policy, LATERAL (VALUES (polqual), (polwithcheck)) part(tree)
    UNION ALL
    SELECT 'pg_trigger', oid, 0, 'other', tgrelid, tgqual FROM pg_trigger WHERE tgparentid = 0
    UNION ALL
    SELECT 'pg_statistic_ext', oid, 0, 'other', stxrelid, stxexprs FROM pg_statistic_ext
    UNION ALL
    SELECT 'pg_publication_rel', oid, 0, 'other', prrelid, prqual FROM pg_publication_rel
    UNION ALL
    SELECT 'pg_proc', oid, 0, 'other', 0, tree
    FROM pg_proc, LATERAL (VALUES (prosqlbody), (proargdefaults)) part(tree)
    UNION ALL
    -- Most defaults are built-in constants and calls, which need no analysis.
    SELECT 'pg_attrdef', oid, 0, 'default', adrelid, adbin FROM pg_attrdef
    WHERE adbin ~ 'COERCEVIAIO|:(consttype|funcid) \d{5}' AND NOT EXISTS (
        SELECT FROM pg_attribute WHERE (attrelid, attnum) = (adrelid, adnum) AND attgenerated <> '')
) expression(class, oid, number, kind, subject, tree)
WHERE oid >= 16384 AND tree IS NOT NULL AND (oid :is_in_scope OR kind = 'domain_check')
ORDER BY class, oid, number, kind
