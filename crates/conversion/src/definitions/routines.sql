-- Routines with an SQL-standard body, or with the row type of a view in their signature.
SELECT requested.*, jsonb_build_object(
    'owner', proowner::bigint, 'target', target, 'has_owner', true, 'schema', pronamespace,
    'acl', proacl::text, 'grant_target', target, 'default_acl_type', 'f',
    'drop', 'DROP ' || target,
    'create', rtrim(pg_get_functiondef(pg_proc.oid), E'\n'),
    'obstacle', CASE
        WHEN (proleakproof OR prosupport <> 0 OR NOT has_language_privilege(prolang, 'USAGE')
              OR (SELECT NOT lanpltrusted FROM pg_language WHERE oid = prolang))
             AND (SELECT NOT rolsuper FROM pg_roles WHERE rolname = current_user)
        THEN 'only a superuser can create it' END)
FROM requested
JOIN pg_proc ON (pg_proc.tableoid, pg_proc.oid) = (classid, objid) AND prokind <> 'a',
concat('ROUTINE ', pg_proc.oid::regprocedure) target
