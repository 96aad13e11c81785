SELECT requested.*, jsonb_build_object(
    'relation', view.oid::bigint, 'owner', relowner::bigint, 'target', target, 'has_owner', true,
    'schema', relnamespace, 'tablespace', reltablespace,
    'query', rule.oid, 'query_class', rule.tableoid,
    'acl', relacl::text, 'grant_target', 'TABLE ' || view.oid::regclass, 'default_acl_type', 'r',
    'drop', 'DROP ' || target,
    'create', concat(
        'CREATE ', CASE WHEN relpersistence = 't' THEN 'TEMPORARY ' END, target,
        (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam),
        (SELECT ' WITH (' || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ') || ')'
         FROM (VALUES ('', reloptions),
                      ('toast.', (SELECT reloptions FROM pg_class WHERE oid = view.reltoastrelid))
              ) options(prefix, list), pg_options_to_table(list)),
        (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace),
        ' AS', rtrim(pg_get_viewdef(view.oid), ';'),
        CASE WHEN relkind = 'm' THEN ' WITH NO DATA' END),
    'properties', ARRAY[CASE relreplident
        WHEN 'f' THEN format('ALTER TABLE %s REPLICA IDENTITY FULL', view.oid::regclass) END],
    'obstacle', CASE
        WHEN (SELECT typacl IS NOT NULL FROM pg_type WHERE oid = reltype)
          OR obj_description(reltype, 'pg_type') IS NOT NULL
          OR obj_description(rule.oid, 'pg_rewrite') IS NOT NULL
        THEN 'its row type or its rule "_RETURN" has privileges or a comment' END,
    -- REFRESH runs the query as the owner.
    'missing_grants', ARRAY(
        SELECT DISTINCT format('GRANT SELECT ON %s TO %s', refobjid::regclass, relowner::regrole)
        FROM pg_depend
        WHERE relkind = 'm' AND relispopulated AND classid = rule.tableoid AND objid = rule.oid
          AND refclassid = view.tableoid AND refobjid <> view.oid
          AND NOT CASE WHEN refobjsubid = 0 THEN has_any_column_privilege(relowner, refobjid, 'SELECT')
                       ELSE has_column_privilege(relowner, refobjid, refobjsubid::smallint, 'SELECT') END))
FROM requested
JOIN pg_class view ON (view.tableoid, view.oid, 0) = (classid, objid, objsubid)
JOIN pg_rewrite rule ON ev_class = view.oid AND rulename = '_RETURN',
concat(CASE WHEN relkind = 'm' THEN 'MATERIALIZED ' END, 'VIEW ', view.oid::regclass) target
