SELECT quote_ident(pubname) AS name, puballtables AS has_all_tables,
       ARRAY(SELECT nspname FROM pg_publication_namespace
             JOIN user_schema ON user_schema.oid = pnnspid
             WHERE pnpubid = pg_publication.oid) AS raw_schemas,
       ARRAY(SELECT prrelid::bigint FROM pg_publication_rel
             WHERE prpubid = pg_publication.oid) AS relations
FROM pg_publication
ORDER BY pubname
