SELECT requested.*, jsonb_build_object(
    'relation', stxrelid::bigint, 'owner', stxowner::bigint, 'target', target, 'schema', stxnamespace,
    'drop', 'DROP ' || target,
    'create', pg_get_statisticsobjdef(statistics.oid),
    'lost_properties', ARRAY[
        CASE WHEN pg_get_userbyid(stxowner) <> current_user
            THEN format('ALTER %s OWNER TO %s', target, stxowner::regrole) END,
        CASE WHEN stxstattarget >= 0 THEN format('ALTER %s SET STATISTICS %s', target, stxstattarget) END])
FROM requested
JOIN pg_statistic_ext statistics ON (statistics.tableoid, statistics.oid) = (classid, objid),
format('STATISTICS %s.%I', stxnamespace::regnamespace, stxname) target
