-- A partition's copy of a trigger is dropped and created with its parent.
SELECT requested.*, jsonb_build_object(
    'relation', tgrelid::bigint, 'owner', relowner::bigint, 'target', target,
    'drop', CASE WHEN tgparentid = 0 THEN 'DROP ' || target END,
    'create', CASE WHEN tgparentid = 0 THEN pg_get_triggerdef(pg_trigger.oid) END,
    'properties', ARRAY[
        'ALTER TABLE ONLY ' || tgrelid::regclass
        || CASE tgenabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' WHEN 'A' THEN ' ENABLE ALWAYS' END
        || ' TRIGGER ' || quote_ident(tgname),
        (SELECT format('COMMENT ON CONSTRAINT %I ON %s IS %L', tgname, tgrelid::regclass, description)
         FROM pg_description WHERE objoid = tgconstraint AND classoid = 'pg_constraint'::regclass)],
    'missing_grants', ARRAY[
        CASE WHEN NOT has_function_privilege(tgfoid, 'EXECUTE')
            THEN format('GRANT EXECUTE ON FUNCTION %s TO %I', tgfoid::regprocedure, current_user) END,
        CASE WHEN NOT has_table_privilege(tgrelid, 'TRIGGER')
            THEN format('GRANT TRIGGER ON %s TO %I', tgrelid::regclass, current_user) END])
FROM requested
JOIN pg_trigger ON (pg_trigger.tableoid, pg_trigger.oid) = (classid, objid)
JOIN pg_class ON pg_class.oid = tgrelid,
format('TRIGGER %I ON %s', tgname, tgrelid::regclass) target
