-- The subqueries that the catalog queries share. `scope` has the requested tables, what depends on
-- them, and the objects that those are a part of. `Catalog::read` replaces the placeholders.
WITH RECURSIVE connected_object(classid, objid) AS (
    SELECT 'pg_class'::regclass::oid, unnest(:tables::oid[])
    UNION
    SELECT neighbor.* FROM connected_object object, LATERAL (
        SELECT classid, objid FROM pg_depend
        WHERE (refclassid, refobjid) = (object.classid, object.objid)
        UNION ALL
        SELECT refclassid, refobjid FROM pg_depend
        WHERE (classid, objid) = (object.classid, object.objid) AND deptype IN ('a', 'i')
        UNION ALL
        SELECT classid, inhparent FROM pg_inherits WHERE inhrelid = objid
        OFFSET 0
    ) neighbor
), scope(oids) AS MATERIALIZED (
    SELECT array_agg(objid) FROM connected_object
), user_schema AS MATERIALIZED (
    SELECT oid, nspname FROM pg_namespace
    WHERE nspname NOT LIKE 'pg\_%' AND nspname <> 'information_schema' OR oid = pg_my_temp_schema()
), user_relation AS MATERIALIZED (
    SELECT pg_class.*, nspname
    FROM pg_class JOIN user_schema ON user_schema.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'c', 'S') AND pg_class.oid :is_in_scope
), extension_member AS MATERIALIZED (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
)
