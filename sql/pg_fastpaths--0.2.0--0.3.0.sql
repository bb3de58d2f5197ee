\echo Use "ALTER EXTENSION pg_fastpaths UPDATE" to load this file. \quit

CREATE FUNCTION pg_fast_blame(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, pid int, datname text, usename text, application_name text, state text,
               query_id bigint, query text, waits_for text, waited_ms float8)
AS 'MODULE_PATHNAME', 'pg_fast_blame_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_blame IS 'how long processes waited in each second, by root blocker and awaited object';

CREATE FUNCTION pg_fast_errors(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, sqlstate text, message text, datname text, usename text,
               application_name text, query_id bigint, query text, errors bigint)
AS 'MODULE_PATHNAME', 'pg_fast_errors_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_errors IS 'the errors of each second, by kind and statement';

CREATE FUNCTION pg_fast_sessions(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, datname text, usename text, application_name text, client_host text,
               active float8, idle float8, idle_in_transaction float8)
AS 'MODULE_PATHNAME', 'pg_fast_sessions_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_sessions IS 'the client connections of each second, by database, role, application and host';

CREATE FUNCTION pg_fast_advice(since timestamptz, until timestamptz)
RETURNS TABLE (severity text, kind text, object text, query_id bigint, query text, calls bigint, overflows bigint,
               waited_ms float8, advice text, fix text)
AS 'MODULE_PATHNAME', 'pg_fast_advice_between_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_advice(timestamptz, timestamptz) IS
  'each cause of failures, waits and overflows between two times, worst first, and what would end it';

CREATE FUNCTION pg_fast_horizon()
RETURNS TABLE (kind text, pid int, name text, datname text, application_name text, xmin_age bigint,
               catalog_xmin_age bigint, retained_wal_bytes bigint, since timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_horizon_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_horizon AS SELECT * FROM pg_fast_horizon();
COMMENT ON FUNCTION pg_fast_horizon IS 'the rows of the view pg_fast_horizon';
COMMENT ON VIEW pg_fast_horizon IS 'each holder of an xmin or of WAL, oldest first';

CREATE FUNCTION pg_fast_wraparound()
RETURNS TABLE (xid_age bigint, xids_left bigint, multixact_age bigint, multixacts_left bigint,
               multixacts_created bigint, multixact_members_created bigint)
AS 'MODULE_PATHNAME', 'pg_fast_wraparound_v1' LANGUAGE c PARALLEL RESTRICTED ROWS 1;
CREATE VIEW pg_fast_wraparound AS SELECT * FROM pg_fast_wraparound();
COMMENT ON FUNCTION pg_fast_wraparound IS 'the row of the view pg_fast_wraparound';
COMMENT ON VIEW pg_fast_wraparound IS 'how many transaction ids and MultiXacts are left before the server refuses new ones';

CREATE FUNCTION pg_fast_subtransactions()
RETURNS TABLE (datid oid, userid oid, application_name text, query_id bigint, query text, overflows bigint,
               last_overflow timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_subtransactions_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_subtransactions AS SELECT * FROM pg_fast_subtransactions();
COMMENT ON FUNCTION pg_fast_subtransactions IS 'the rows of the view pg_fast_subtransactions';
COMMENT ON VIEW pg_fast_subtransactions IS 'each statement that took a transaction past 64 subtransactions';

CREATE FUNCTION pg_fast_temp_files()
RETURNS TABLE (datid oid, userid oid, application_name text, query_id bigint, query text, calls bigint,
               temp_bytes bigint, max_temp_bytes bigint, last_call timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_temp_files_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_temp_files AS SELECT * FROM pg_fast_temp_files();
COMMENT ON FUNCTION pg_fast_temp_files IS 'the rows of the view pg_fast_temp_files';
COMMENT ON VIEW pg_fast_temp_files IS 'each statement that wrote 100 MB or more of temporary files in one call';

GRANT SELECT ON pg_fast_horizon, pg_fast_wraparound, pg_fast_subtransactions, pg_fast_temp_files TO PUBLIC;

CREATE FUNCTION pg_fast_horizon_history(since timestamptz DEFAULT now() - interval '15 minutes',
                                        until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, kind text, pid int, name text, datname text, application_name text,
               xmin_age bigint, catalog_xmin_age bigint, retained_wal_bytes bigint, held_since timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_horizon_history_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_horizon_history IS 'the notable holders of an xmin or of WAL in each second';

CREATE FUNCTION pg_fast_memory(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, seconds int, pid int, datname text, usename text, application_name text,
               private_bytes bigint, grown_bytes bigint, query_id bigint, query text)
AS 'MODULE_PATHNAME', 'pg_fast_memory_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_memory IS 'the private memory of each large process, and the statements in which it grew';

CREATE FUNCTION pg_fast_plans(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (datid oid, userid oid, query_id bigint, query text, plan_id bigint, plan text, first_seen timestamptz,
               last_seen timestamptz, samples bigint, mean_ms float8)
AS 'MODULE_PATHNAME', 'pg_fast_plans_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_plans IS 'the sampled plans of each statement, and how long their calls took';

CREATE FUNCTION pg_fast_events(since timestamptz DEFAULT now() - interval '15 minutes', until timestamptz DEFAULT 'infinity')
RETURNS TABLE (at timestamptz, kind text, pid int, datname text, usename text, application_name text, query_id bigint,
               detail text)
AS 'MODULE_PATHNAME', 'pg_fast_events_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_events IS 'starts, stops, crashes, promotions, reloads, DDL and ANALYZE';
