SELECT relation.oid::bigint, relation.oid::regclass::text AS name,
       relname AS raw_name, nspname AS raw_schema, relkind AS kind,
       reltype::bigint AS row_type, nullif(reltoastrelid, 0)::bigint AS toast_table,
       relowner::bigint AS owner, quote_ident(rolname) AS owner_name,
       pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE') AS is_owned,
       rolsuper OR rolname = current_user AS is_owner_trusted,
       has_schema_privilege(relowner, relnamespace, 'USAGE') AS can_owner_use_schema,
       member.objid IS NOT NULL AS is_extension_member,
       relpersistence = 't' AS is_temporary, reloftype <> 0 AS is_typed,
       relispopulated AS is_populated, pg_get_expr(relpartbound, 0) AS partition_bound
FROM user_relation relation
JOIN pg_roles ON pg_roles.oid = relowner
LEFT JOIN extension_member member ON classid = 'pg_class'::regclass AND objid = relation.oid
