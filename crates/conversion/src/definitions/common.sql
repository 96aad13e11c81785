-- Completes each definition with what every kind of object has. It reads these further fields:
--   target      the object as COMMENT and ALTER name it
--   is_child    whether it is inherited, so that ALTER COLUMN TYPE loses its comment
--   schema      the schema in which the caller creates it, and tablespace likewise
--   has_owner   whether ALTER ... OWNER TO applies to it
--   acl         its privileges, with grant_target, grant_columns and default_acl_type
--   query       the rule that holds a view's dependencies, with query_class
SELECT ARRAY[classid::bigint, objid::bigint, objsubid] AS address,
       definition - 'acl' || jsonb_build_object(
           'is_owned', pg_has_role(owner.oid, 'USAGE'),
           'is_owner_trusted', owner.rolsuper OR owner.rolname = current_user,
           'owner_name', quote_ident(owner.rolname),
           'properties', jsonb_build_array(
               CASE WHEN has_owner AND owner.rolname <> current_user
                   THEN format('ALTER %s OWNER TO %I', target, owner.rolname) END,
               CASE WHEN is_child IS NOT TRUE THEN comment END
           ) || coalesce(definition->'properties', '[]'),
           'lost_properties', jsonb_build_array(CASE WHEN is_child THEN comment END)
               || coalesce(definition->'lost_properties', '[]'),
           'grants', grants,
           'obstacle', coalesce(definition->>'obstacle', obstacle),
           'missing_grants', to_jsonb(missing_grants) || coalesce(definition->'missing_grants', '[]')
       ) AS definition
FROM object,
LATERAL (SELECT definition->>'target', (definition->>'is_child')::boolean,
                (definition->>'schema')::oid, nullif((definition->>'tablespace')::oid, 0),
                (definition->>'has_owner')::boolean, (definition->>'acl')::aclitem[],
                definition->>'grant_target', (definition->>'default_acl_type')::"char"
) field(target, is_child, schema, tablespace, has_owner, acl, grant_target, default_acl_type),
LATERAL (SELECT oid, rolname, rolsuper FROM pg_roles WHERE oid = (definition->>'owner')::oid LIMIT 1) owner,
LATERAL (
    SELECT (SELECT format('COMMENT ON %s IS %L', target, description) FROM pg_description
            WHERE (objoid, classoid, pg_description.objsubid) = (objid, classid, object.objsubid)),
           CASE
               WHEN EXISTS (SELECT FROM pg_depend member
                            WHERE (member.classid, member.objid) = (object.classid, object.objid)
                              AND deptype IN ('e', 'x'))
                   THEN 'it belongs to or depends on an extension'
               WHEN EXISTS (SELECT FROM pg_seclabel WHERE (objoid, classoid) = (objid, classid))
                   THEN 'it has a security label'
               WHEN pg_is_other_temp_schema(schema) THEN 'it is a temporary object of another session'
           END,
           -- A new object gets the caller's default privileges, which are revoked.
           ARRAY(SELECT DISTINCT grantee FROM pg_default_acl, aclexplode(defaclacl)
                 WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = default_acl_type)
) property(comment, obstacle, default_grantees),
LATERAL (
    SELECT coalesce(jsonb_agg(jsonb_build_object('statement', statement, 'role', role::bigint)
                              ORDER BY position, statement), '[]')
    FROM (
        SELECT 0, format('REVOKE ALL ON %s FROM %s', grant_target, string_agg(
                   DISTINCT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')),
               NULL::oid
        FROM unnest(default_grantees || ARRAY[0, owner.oid]) grantee
        HAVING default_acl_type IS NOT NULL AND (acl IS NOT NULL OR default_grantees <> '{}')
        UNION ALL
        SELECT position,
               concat('GRANT ', string_agg(concat(privilege_type, definition->>'grant_columns'), ', '),
                      ' ON ', grant_target,
                      ' TO ', CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END,
                      ' GRANTED BY ' || nullif(grantor, owner.oid)::regrole),
               nullif(grantor, owner.oid)
        FROM unnest(coalesce(acl, CASE WHEN default_grantees <> '{}'
                                      THEN acldefault(default_acl_type, owner.oid) END))
             WITH ORDINALITY item(entry, position),
             aclexplode(ARRAY[entry])
        GROUP BY position, grantee, grantor, is_grantable
    ) statement(position, statement, role)
) privilege(grants),
LATERAL (
    SELECT ARRAY(
        SELECT format('GRANT CREATE ON SCHEMA %s TO %I', schema::regnamespace, role)
        FROM unnest(ARRAY[current_user, CASE WHEN has_owner THEN owner.rolname END]) role
        WHERE NOT has_schema_privilege(role, schema, 'CREATE')
          AND (SELECT NOT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION
        SELECT format('GRANT CREATE ON TABLESPACE %I TO %I', spcname, current_user) FROM pg_tablespace
        WHERE oid = tablespace AND NOT has_tablespace_privilege(oid, 'CREATE')
        UNION
        SELECT format('GRANT %s TO %I', grantor::regrole, current_user) FROM aclexplode(nullif(acl, '{}'))
        WHERE grantor <> owner.oid AND NOT pg_has_role(grantor, 'USAGE')
        UNION
        SELECT format('GRANT USAGE ON SCHEMA %s TO %s', schema::regnamespace, grantor::regrole)
        FROM aclexplode(nullif(acl, '{}'))
        WHERE grantor <> owner.oid AND NOT has_schema_privilege(grantor, schema, 'USAGE')
        UNION
        SELECT format('GRANT %I TO %I WITH SET TRUE', owner.rolname, current_user)
        WHERE CASE WHEN has_owner AND current_setting('server_version_num')::integer >= 160000
                  THEN NOT pg_has_role(owner.oid, 'SET') END
        UNION
        -- The definition names these objects with their schemas.
        SELECT format('GRANT USAGE ON SCHEMA %s TO %I', used.schema, current_user)
        FROM pg_depend, pg_identify_object(refclassid, refobjid, 0) used
        WHERE (SELECT NOT rolsuper FROM pg_roles WHERE rolname = current_user)
          AND pg_depend.classid = coalesce((definition->>'query_class')::oid, object.classid)
          AND pg_depend.objid = coalesce((definition->>'query')::oid, object.objid)
          AND NOT has_schema_privilege(to_regnamespace(used.schema), 'USAGE'))
) requirement(missing_grants)
