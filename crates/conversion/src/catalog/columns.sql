SELECT attrelid::bigint AS relation, attnum AS number,
       quote_ident(attname) AS name, attname AS raw_name,
       atttypid::bigint AS type_oid, atttypmod AS type_modifier,
       attidentity <> '' AS is_identity, attidentity = 'a' AS is_always_identity,
       attgenerated <> '' AS is_generated, pg_attrdef.oid::bigint AS default_oid,
       -- A default uses no column, so printing it needs no lock on its table.
       CASE WHEN attgenerated = '' THEN pg_get_expr(coalesce(adbin, typdefaultbin), 0) END AS default
FROM pg_attribute
JOIN user_relation ON user_relation.oid = attrelid AND relkind <> 'S'
JOIN pg_type ON pg_type.oid = atttypid
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attnum > 0 AND NOT attisdropped
ORDER BY attrelid, attnum
