SELECT ARRAY[tableoid::bigint, oid::bigint, 0] AS object,
       tgrelid::bigint AS relation, tgfoid::bigint AS routine,
       (SELECT coalesce(string_agg(
                   convert_from(decode(argument[1], 'hex'), getdatabaseencoding()), ' '), '')
        FROM regexp_matches(encode(tgargs, 'hex'), '((?:[^0].|0[^0])*)00', 'g') argument
       ) AS arguments
FROM pg_trigger
WHERE NOT tgisinternal AND tgrelid :is_in_scope
ORDER BY oid
