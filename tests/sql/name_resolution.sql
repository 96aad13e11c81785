-- Copies the signature of each built-in function that the table `script` names, and of each built-in
-- operator, into the schemas public and pg_temp. A call of a copy raises an error.
DO $$
DECLARE
    target_schema text;
    statement text;
BEGIN
    FOREACH target_schema IN ARRAY '{public, pg_temp}'::text[] LOOP
        FOR statement IN
            SELECT format('CREATE FUNCTION %s.%I(%s) RETURNS %s IMMUTABLE LANGUAGE internal AS %L',
                          target_schema, proname,
                          CASE prokind WHEN 'f' THEN pg_get_function_arguments(oid)
                                       ELSE oidvectortypes(proargtypes) END,
                          pg_get_function_result(oid), 'shell_out')
            FROM pg_proc
            WHERE pronamespace = 'pg_catalog'::regnamespace
              AND (oid IN (SELECT oprcode FROM pg_operator)
                   OR proname IN (SELECT regexp_split_to_table(lower(text), '\W+') FROM script))
        LOOP
            EXECUTE statement;
        END LOOP;

        FOR statement IN
            SELECT format('CREATE OPERATOR %s.%s (%s RIGHTARG = %s, FUNCTION = %1$s.%5$I)',
                          target_schema, oprname,
                          'LEFTARG = ' || format_type(nullif(oprleft, 0), NULL) || ',',
                          format_type(oprright, NULL), proname)
            FROM pg_operator JOIN pg_proc ON pg_proc.oid = oprcode
            WHERE oprnamespace = 'pg_catalog'::regnamespace
        LOOP
            EXECUTE statement;
        END LOOP;
    END LOOP;
END
$$;
