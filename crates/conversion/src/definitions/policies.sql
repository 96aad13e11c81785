SELECT requested.*, jsonb_build_object(
    'relation', polrelid::bigint, 'owner', relowner::bigint, 'target', target,
    'drop', 'DROP ' || target,
    'create', concat(
        'CREATE ', target, CASE WHEN NOT polpermissive THEN ' AS RESTRICTIVE' END,
        ' FOR ', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                             WHEN 'd' THEN 'DELETE' WHEN '*' THEN 'ALL' END,
        ' TO ', (SELECT string_agg(CASE WHEN role = 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ')
                 FROM unnest(polroles) role),
        ' USING (' || pg_get_expr(polqual, polrelid) || ')',
        ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'))
FROM requested
JOIN pg_policy ON (pg_policy.tableoid, pg_policy.oid) = (classid, objid)
JOIN pg_class ON pg_class.oid = polrelid,
format('POLICY %I ON %s', polname, polrelid::regclass) target
