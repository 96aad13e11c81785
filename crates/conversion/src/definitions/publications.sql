-- A table's membership in a publication, with its column list and row filter.
SELECT requested.*, jsonb_build_object(
    'relation', prrelid::bigint, 'owner', pubowner::bigint,
    'drop', format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass),
    'create', concat(
        format('ALTER PUBLICATION %I ADD TABLE ONLY %s', pubname, prrelid::regclass),
        (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
         FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
        ' WHERE (' || pg_get_expr(prqual, prrelid) || ')'))
FROM requested
JOIN pg_publication_rel member ON (member.tableoid, member.oid) = (classid, objid)
JOIN pg_publication ON pg_publication.oid = prpubid
