WITH RECURSIVE ancestry(oid, base_type, domains) AS (
    SELECT oid, typbasetype, ARRAY[oid] FROM pg_type WHERE typtype = 'd' AND oid >= 16384
    UNION ALL
    SELECT ancestry.oid, typbasetype, domains || base_type
    FROM ancestry JOIN pg_type ON pg_type.oid = base_type AND typtype = 'd'
)
SELECT variant.oid::bigint, variant.oid::regtype::text AS name, domain.typname AS raw_name,
       variant.base_type::bigint, domains::bigint[] AS constraining_domains
FROM ancestry
JOIN pg_type domain ON domain.oid = ancestry.oid
JOIN pg_type base ON base.oid = base_type AND base.typtype <> 'd',
LATERAL (VALUES (domain.oid, base.oid), (domain.typarray, base.typarray)) variant(oid, base_type)
