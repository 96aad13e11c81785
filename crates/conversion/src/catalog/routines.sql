SELECT routine.oid::bigint, routine.oid::regprocedure::text AS name,
       proname AS raw_name, nspname AS raw_schema, lanname AS language,
       prosqlbody IS NOT NULL OR EXISTS (
           SELECT FROM unnest(proconfig) setting WHERE setting LIKE 'search\_path=%'
       ) AS has_own_search_path,
       coalesce(pg_get_function_sqlbody(routine.oid), prosrc) AS source,
       prosecdef AS is_security_definer,
       pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE') AS is_owned,
       member.objid IS NOT NULL AS is_extension_member, prorettype::bigint AS result_type,
       (SELECT coalesce(json_agg(json_build_object(
                   'raw_name', coalesce(name, ''), 'type_oid', type::bigint,
                   'is_input', coalesce(mode, 'i') IN ('i', 'b', 'v'),
                   'is_output', coalesce(mode, 'i') IN ('o', 'b', 't')) ORDER BY position), '[]')
        FROM unnest(coalesce(proallargtypes, proargtypes::oid[]), proargnames, proargmodes)
             WITH ORDINALITY argument(type, name, mode, position)) AS arguments
FROM pg_proc routine
JOIN user_schema ON user_schema.oid = pronamespace
JOIN pg_language ON pg_language.oid = prolang AND lanname NOT IN ('c', 'internal')
LEFT JOIN extension_member member ON classid = 'pg_proc'::regclass AND objid = routine.oid
WHERE (member.objid IS NULL OR prorettype = 'trigger'::regtype)
  AND (routine.oid :is_in_scope
       OR routine.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid :is_in_scope)
       OR EXISTS (SELECT FROM user_relation
                  WHERE prosrc ~* ('(?<!\w)' || regexp_replace(relname, '\W', '.', 'g') || '(?!\w)')))
ORDER BY routine.oid
