-- A stand-in for pgEdge's extension: objects with the same names and types, and constant results.
CREATE SEQUENCE id_seq;
CREATE FUNCTION nextval(regclass = 'id_seq') RETURNS bigint RETURN 170505378935607301;
CREATE FUNCTION currval(regclass = 'id_seq') RETURNS bigint RETURN 0;
CREATE FUNCTION get_epoch(bigint) RETURNS numeric RETURN 0;
CREATE FUNCTION get_node(bigint) RETURNS integer RETURN 0;
CREATE FUNCTION get_count(bigint) RETURNS integer RETURN 0;
CREATE FUNCTION format(bigint) RETURNS jsonb LANGUAGE sql AS 'SELECT to_jsonb(snowflake.get_node($1))';
CREATE FUNCTION convert_sequence_to_snowflake(regclass) RETURNS integer RETURN 0;
