\echo Use "ALTER EXTENSION pg_fastpaths UPDATE" to load this file. \quit

-- The present

CREATE FUNCTION pg_fast_waits()
RETURNS TABLE (pid int, kind text, mode text, datid oid, relid oid, relation text, block bigint, since timestamptz,
               held_up_by int[], candidates int[])
AS 'MODULE_PATHNAME', 'pg_fast_waits_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_waits AS SELECT * FROM pg_fast_waits();
COMMENT ON FUNCTION pg_fast_waits IS 'the rows of the view pg_fast_waits';
COMMENT ON VIEW pg_fast_waits IS 'each process that is held up by another, over a lock, a pin or a snapshot';

CREATE FUNCTION pg_fast_connections()
RETURNS TABLE (datname text, usename text, application_name text, client_host text, connects bigint, open bigint,
               connect_ms float8, exit_ms float8, session_ms float8, transactions bigint, stats_reset timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_connections_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_connections AS SELECT * FROM pg_fast_connections();
COMMENT ON FUNCTION pg_fast_connections IS 'the rows of the view pg_fast_connections';
COMMENT ON VIEW pg_fast_connections IS 'what connections have cost, by who connects';

CREATE FUNCTION pg_fast_page_tables()
RETURNS TABLE (pid int, mapped_bytes bigint, page_table_bytes bigint)
AS 'MODULE_PATHNAME', 'pg_fast_page_tables_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_page_tables AS SELECT * FROM pg_fast_page_tables();
COMMENT ON FUNCTION pg_fast_page_tables IS 'the rows of the view pg_fast_page_tables';
COMMENT ON VIEW pg_fast_page_tables IS 'the shared memory that each live process has touched, and its page tables';

GRANT SELECT ON pg_fast_waits, pg_fast_connections, pg_fast_page_tables TO PUBLIC;
