-- The columns of primary keys that own a sequence, if the current DDL statement has created either.
WITH command AS MATERIALIZED (
    SELECT objid, command_tag FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass
), owned_sequence AS MATERIALIZED (
    SELECT refobjid, refobjsubid, pg_depend.objid
    FROM command JOIN pg_depend ON (classid, pg_depend.objid) = ('pg_class'::regclass, command.objid)
    WHERE command_tag = 'CREATE SEQUENCE' AND refclassid = classid
    UNION
    SELECT refobjid, refobjsubid, pg_depend.objid
    FROM command JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, command.objid)
    WHERE :adds_primary_key AND classid = refclassid
)
SELECT coalesce(json_agg(ARRAY['pg_class'::regclass::oid::bigint, refobjid::bigint, refobjsubid]), '[]')
FROM owned_sequence
WHERE (SELECT relkind = 'S' AND relpersistence <> 't' FROM pg_class WHERE oid = objid)
  AND refobjsubid = ANY ((SELECT conkey FROM pg_constraint
                          WHERE conrelid = refobjid AND contype = 'p')::smallint[])
