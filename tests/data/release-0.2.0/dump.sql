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
CREATE EXTENSION IF NOT EXISTS snowflake WITH SCHEMA public;
COMMENT ON EXTENSION snowflake IS 'time-ordered 64-bit IDs that are unique across servers, with layout epoch=1636560000000,time=41,datacenter=5,worker=5,sequence=12';
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.orders (
    id bigint DEFAULT public.snowflake_next() NOT NULL
);
ALTER TABLE public.orders OWNER TO postgres;
CREATE VIEW public.decoded AS
 SELECT orders.id,
    snowflake_decode.created_at,
    snowflake_decode.datacenter_id,
    snowflake_decode.worker_id,
    snowflake_decode.sequence
   FROM public.orders,
    LATERAL public.snowflake_decode(orders.id) snowflake_decode(created_at, datacenter_id, worker_id, sequence)
  WHERE public.snowflake_between(orders.id, '2021-01-01 00:00:00+00'::timestamp with time zone, 'infinity'::timestamp with time zone);
ALTER TABLE public.decoded OWNER TO postgres;
COPY public.orders (id) FROM stdin;
2440808922390531
\.
SELECT pg_catalog.setval('public.snowflake_internal_layout_code', 1434489521583781669, false);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
CREATE INDEX orders_snowflake_timestamp_idx ON public.orders USING btree (public.snowflake_timestamp(id));
