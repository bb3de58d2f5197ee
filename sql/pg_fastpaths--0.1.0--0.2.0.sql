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

-- The past

CREATE FUNCTION pg_fast_timeline(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, running float8, waiting float8, idle_in_transaction float8, idle float8,
               transactions bigint, requests bigint, overflows bigint, connects bigint, exits bigint)
AS 'MODULE_PATHNAME', 'pg_fast_timeline_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_timeline IS 'each second: the processes by state, and what was counted';

CREATE FUNCTION pg_fast_samples(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, datid oid, userid oid, application_name text, backend_type text, query_id bigint,
               query text, wait_event_type text, wait_event text, backend_ms float8)
AS 'MODULE_PATHNAME', 'pg_fast_samples_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_samples IS 'each second: sampled time by kind of work';

CREATE FUNCTION pg_fast_episodes(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (pid int, began timestamptz, ended timestamptz, datname text, usename text, application_name text, activity text,
               query_id bigint, query text, wait_event_type text, wait_event text, waits_for text, held_up_by int[])
AS 'MODULE_PATHNAME', 'pg_fast_episodes_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_episodes IS 'each statement, wait or idle transaction that lasted a second';

-- Advice

CREATE FUNCTION pg_fast_advice(since interval DEFAULT '15 minutes')
RETURNS TABLE (severity text, kind text, object text, query_id bigint, query text, calls bigint, overflows bigint,
               waited_ms float8, advice text, fix text)
AS 'MODULE_PATHNAME', 'pg_fast_advice_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_advice IS 'each cause of failures, waits and overflows in that time, worst first, and what would end it';

CREATE FUNCTION pg_fast_check(query text, execute boolean DEFAULT false, max_locks int DEFAULT NULL)
RETURNS TABLE (fits boolean, locks bigint, slots int, overflows bigint, kind text, advice text)
AS 'MODULE_PATHNAME', 'pg_fast_check_v1' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION pg_fast_check IS 'whether the locks of a query fit the fast-path slots';

CREATE FUNCTION pg_fast_lock_table()
RETURNS TABLE (capacity bigint, used bigint, peak bigint, peak_at timestamptz, exhaustions bigint, last_exhaustion timestamptz,
               last_query_id bigint)
AS 'MODULE_PATHNAME', 'pg_fast_lock_table_v1' LANGUAGE c PARALLEL RESTRICTED ROWS 1;
CREATE VIEW pg_fast_lock_table AS SELECT * FROM pg_fast_lock_table();
COMMENT ON FUNCTION pg_fast_lock_table IS 'the row of the view pg_fast_lock_table';
COMMENT ON VIEW pg_fast_lock_table IS 'how full the shared lock table is and has been';

CREATE FUNCTION pg_fast_shared_locks()
RETURNS TABLE (locktype text, requests bigint)
AS 'MODULE_PATHNAME', 'pg_fast_shared_locks_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_shared_locks AS SELECT * FROM pg_fast_shared_locks();
COMMENT ON FUNCTION pg_fast_shared_locks IS 'the rows of the view pg_fast_shared_locks';
COMMENT ON VIEW pg_fast_shared_locks IS 'the requests that went to the shared lock table, by type';

GRANT SELECT ON pg_fast_lock_table, pg_fast_shared_locks TO PUBLIC;
