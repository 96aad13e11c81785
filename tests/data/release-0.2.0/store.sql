SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA snowflake_store;
ALTER SCHEMA snowflake_store OWNER TO snowflake;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE UNLOGGED TABLE snowflake_store.live_nodes (
    name text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL,
    session_id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE snowflake_store.live_nodes OWNER TO snowflake;
CREATE TABLE snowflake_store.nodes (
    name text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    modified_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE snowflake_store.nodes OWNER TO snowflake;
CREATE UNLOGGED TABLE snowflake_store.resets (
    table_oid oid NOT NULL,
    reset_at timestamp with time zone NOT NULL
);
ALTER TABLE snowflake_store.resets OWNER TO snowflake;
COPY snowflake_store.live_nodes (name, data, session_id, created_at, expires_at) FROM stdin;
live-0-30	format=1\nholder=db1:5432\n	7057389978064325005	2027-01-07 19:03:28.704125+00	2027-01-07 19:03:33.704125+00
\.
COPY snowflake_store.nodes (name, data, version, created_at, modified_at) FROM stdin;
pool	format=1\npool_id=70aa7ffa31f206c3\nprovisional_ms=3600000\n	5161750014012168448	2027-01-07 19:03:28.700996+00	2027-01-07 19:03:28.700996+00
layout	format=1\nlayout=epoch=1636560000000,time=41,datacenter=5,worker=5,sequence=12\n	-5629516102479532637	2027-01-07 19:03:28.704125+00	2027-01-07 19:03:28.704125+00
slot-0-30	format=1\nnonce=b47bb62744541962\ntoken=c6d358825f763900\nreserved_from=2021-11-10T16:00:00.000Z\nreserved_until=2027-01-07T19:13:28.703Z\n	-7217453690129225504	2027-01-07 19:03:28.704125+00	2027-01-07 19:03:28.704125+00
\.
COPY snowflake_store.resets (table_oid, reset_at) FROM stdin;
16387	1970-01-01 00:00:00+00
\.
ALTER TABLE ONLY snowflake_store.live_nodes
    ADD CONSTRAINT live_nodes_pkey PRIMARY KEY (name);
ALTER TABLE ONLY snowflake_store.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (name);
ALTER TABLE ONLY snowflake_store.resets
    ADD CONSTRAINT resets_pkey PRIMARY KEY (table_oid);
