-- Unlike pg_describe_object(), these names do not depend on lc_messages, so `ignore` can hold them.
SELECT ARRAY[classid::bigint, objid::bigint, objsubid] AS object,
       coalesce(CASE
           WHEN classid = 'pg_proc'::regclass THEN objid::regprocedure::text
           WHEN classid IN ('pg_class'::regclass, 'pg_type'::regclass) THEN identity
           ELSE regexp_replace(type, '^(table|domain) ', '') || ' ' || identity
       END, 'dropped object ' || objid) AS name
FROM requested, pg_identify_object(classid, objid, objsubid)
