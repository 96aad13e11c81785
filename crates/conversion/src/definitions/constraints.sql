-- CHECK, NOT NULL and foreign key constraints. indexes.sql has the others.
SELECT requested.*, jsonb_build_object(
    'relation', conrelid::bigint, 'owner', relowner::bigint, 'is_child', is_inherited,
    'target', format('CONSTRAINT %I ON %s', conname, conrelid::regclass),
    'phase', CASE contype WHEN 'n' THEN 'not_null' ELSE 'constraint' END,
    'drop', CASE WHEN NOT is_inherited OR conislocal
        THEN format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) END,
    -- A child's constraint that is created first keeps its name, and the parent's then adopts it.
    'create', CASE WHEN NOT is_inherited OR conislocal OR NOT EXISTS (
            SELECT FROM pg_inherits JOIN pg_constraint parent ON parent.conrelid = inhparent
            WHERE inhrelid = own.conrelid AND parent.conname = own.conname)
        THEN format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
                    pg_get_constraintdef(own.oid)) END,
    'obstacle', (SELECT 'its internal triggers are disabled or set to fire on replicas' FROM pg_trigger
                 WHERE tgconstraint = own.oid AND tgenabled <> 'O' LIMIT 1),
    'missing_grants', ARRAY(
        SELECT DISTINCT format('GRANT REFERENCES ON %s TO %I', confrelid::regclass, current_user)
        FROM unnest(confkey) number WHERE NOT has_column_privilege(confrelid, number, 'REFERENCES')))
FROM requested
JOIN pg_constraint own ON (own.tableoid, own.oid) = (classid, objid) AND contype IN ('c', 'f', 'n')
JOIN pg_class ON pg_class.oid = conrelid,
LATERAL (SELECT coninhcount > 0 OR conparentid <> 0) inheritance(is_inherited)
