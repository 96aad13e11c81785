SELECT indexrelid::bigint AS oid, indrelid::bigint AS relation,
       pg_constraint.oid::bigint AS constraint, index.relam::bigint AS access_method,
       indisprimary AS is_primary, index.relkind = 'I' OR index.relispartition AS is_partitioned,
       (SELECT json_agg(json_build_object(
                   'number', indkey[position], 'operator_class', opcname,
                   'is_default_class', opcdefault, 'is_polymorphic_class', typtype = 'p')
                   ORDER BY position)
        FROM generate_series(0, indnkeyatts - 1) position,
        LATERAL (SELECT opcname, opcdefault, typtype
                 FROM pg_opclass JOIN pg_type ON pg_type.oid = opcintype
                 WHERE pg_opclass.oid = indclass[position] LIMIT 1) operator_class) AS keys
FROM pg_index
JOIN user_relation ON user_relation.oid = indrelid
JOIN pg_class index ON index.oid = indexrelid
LEFT JOIN pg_constraint ON conindid = indexrelid AND contype IN ('p', 'u', 'x')
ORDER BY indexrelid
