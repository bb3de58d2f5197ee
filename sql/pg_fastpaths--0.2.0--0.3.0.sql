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
