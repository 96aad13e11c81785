SELECT requested.*, jsonb_build_object(
    'relation', adrelid::bigint, 'owner', relowner::bigint,
    'drop', prefix || ' DROP DEFAULT',
    'create', prefix || ' SET DEFAULT ' || pg_get_expr(adbin, adrelid))
FROM requested
JOIN pg_attrdef ON (pg_attrdef.tableoid, pg_attrdef.oid) = (classid, objid)
JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
JOIN pg_class ON pg_class.oid = adrelid,
format('ALTER TABLE ONLY %s ALTER COLUMN %I', adrelid::regclass, attname) prefix
