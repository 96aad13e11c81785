-- Describes the extension without OIDs, so that the results of two databases can be compared.
-- Each row is one line of one property of one object.

WITH RECURSIVE object (classid, objid) AS (
    SELECT tableoid, oid FROM pg_extension WHERE extname = 'snowflake'
    UNION
    -- The extension's members, and their indexes, constraints, triggers, rules and row types.
    SELECT pg_depend.classid, pg_depend.objid
    FROM pg_depend JOIN object ON (refclassid, refobjid) = (object.classid, object.objid)
    WHERE deptype IN ('e', 'i', 'a')
      -- The name of a TOAST table contains an OID.
      AND pg_describe_object(pg_depend.classid, pg_depend.objid, 0) NOT LIKE 'toast table %'
),
definition (classid, objid, objsubid, properties) AS (
    SELECT tableoid, oid, 0, jsonb_build_object(
        'relocatable', extrelocatable,
        'config', extconfig::regclass[], 'condition', extcondition)
    FROM pg_extension
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object(
        'definition', pg_get_functiondef(oid), 'owner', proowner::regrole,
        'acl', ARRAY(SELECT unnest(coalesce(proacl, acldefault('f', proowner)))::text ORDER BY 1))
    FROM pg_proc WHERE oid IN (SELECT objid FROM object) AND prokind <> 'a'
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object(
        'kind', relkind, 'persistence', relpersistence, 'options', reloptions,
        'replica identity', relreplident, 'row security', relrowsecurity,
        'index', pg_get_indexdef(oid), 'owner', relowner::regrole,
        'acl', ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1))
    FROM pg_class
    UNION ALL
    SELECT 'pg_class'::regclass::oid, seqrelid, 0, to_jsonb(pg_sequence) - 'seqrelid'
    FROM pg_sequence
    UNION ALL
    SELECT 'pg_class'::regclass::oid, attrelid, attnum, jsonb_build_object(
        'position', rank() OVER (PARTITION BY attrelid ORDER BY attnum),
        'type', format_type(atttypid, atttypmod), 'collation', attcollation::regcollation,
        'not null', attnotnull, 'identity', attidentity, 'generated', attgenerated,
        'storage', attstorage, 'acl', ARRAY(SELECT unnest(attacl)::text ORDER BY 1))
    FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object(
        'kind', typtype, 'base', format_type(typbasetype, typtypmod), 'not null', typnotnull,
        'default', typdefault, 'acl', ARRAY(SELECT unnest(typacl)::text ORDER BY 1),
        'labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = pg_type.oid
                        ORDER BY enumsortorder))
    FROM pg_type
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object('definition', pg_get_ruledef(oid))
    FROM pg_rewrite WHERE oid IN (SELECT objid FROM object)
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object('definition', pg_get_constraintdef(oid))
    FROM pg_constraint
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object('definition', pg_get_expr(adbin, adrelid))
    FROM pg_attrdef
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object(
        'definition', pg_get_triggerdef(oid), 'enabled', tgenabled)
    FROM pg_trigger
    UNION ALL
    SELECT tableoid, oid, 0, jsonb_build_object(
        'event', evtevent, 'tags', evttags, 'enabled', evtenabled, 'owner', evtowner::regrole)
    FROM pg_event_trigger
),
property (classid, objid, objsubid, name, value) AS (
    SELECT classid, objid, objsubid, key, value FROM definition, jsonb_each_text(properties)
    UNION ALL
    SELECT classoid, objoid, objsubid, 'comment', description FROM pg_description
    UNION ALL
    -- pg_dump omits the privileges that this catalog records.
    SELECT classoid, objoid, objsubid, 'initial privilege', unnest(initprivs)::text
    FROM pg_init_privs
    UNION ALL
    SELECT classid, objid, objsubid, format('dependency of type %s', deptype),
           pg_describe_object(refclassid, refobjid, refobjsubid)
    FROM pg_depend WHERE objid IN (SELECT objid FROM object)
    UNION ALL
    -- The test fails on this row. Add the object's catalog to `definition`.
    SELECT classid, objid, 0, 'UNSUPPORTED', classid::regclass::text
    FROM (TABLE object EXCEPT SELECT classid, objid FROM definition) AS unsupported
)
SELECT format('%s: %s:%s: %s', pg_describe_object(classid, objid, objsubid), name, number, line)
FROM object JOIN property USING (classid, objid),
     regexp_split_to_table(value, '\n') WITH ORDINALITY AS lines (line, number)
