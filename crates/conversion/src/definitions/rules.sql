SELECT requested.*, jsonb_build_object(
    'relation', ev_class::bigint, 'owner', relowner::bigint, 'target', target,
    'drop', 'DROP ' || target,
    'create', rtrim(pg_get_ruledef(pg_rewrite.oid), ';'),
    'properties', ARRAY[
        'ALTER TABLE ' || ev_class::regclass
        || CASE ev_enabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' WHEN 'A' THEN ' ENABLE ALWAYS' END
        || ' RULE ' || quote_ident(rulename)])
FROM requested
JOIN pg_rewrite ON (pg_rewrite.tableoid, pg_rewrite.oid) = (classid, objid)
JOIN pg_class ON pg_class.oid = ev_class,
format('RULE %I ON %s', rulename, ev_class::regclass) target
