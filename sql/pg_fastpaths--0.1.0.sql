\echo Use "CREATE EXTENSION pg_fastpaths" to load this file. \quit

-- Each view reads the function of the same name. The functions decide what the caller may see.

-- Titles

CREATE FUNCTION pg_fast_titles()
RETURNS TABLE (pid int, backend_type text, datname text, usename text, application_name text, client text,
               title text, activity text, since timestamptz, wait_event_type text, wait_event text,
               query_id bigint, blocked_by int[])
AS 'MODULE_PATHNAME', 'pg_fast_titles_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_titles IS 'what each child of the postmaster is doing';

CREATE FUNCTION pg_fast_title_history(pid int DEFAULT NULL)
RETURNS TABLE (pid int, seq bigint, since timestamptz, duration_ms float8, activity text, query_id bigint)
AS 'MODULE_PATHNAME', 'pg_fast_title_history_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_title_history IS 'the latest titles of one client backend, or of all, oldest first';

-- Locks

CREATE FUNCTION pg_fast_locks()
RETURNS TABLE (requests bigint, fastpath bigint, overflows bigint, strong_conflicts bigint, transactions bigint,
               overflowed_transactions bigint, slots int, stats_reset timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_locks_v1' LANGUAGE c PARALLEL RESTRICTED ROWS 1;
CREATE VIEW pg_fast_locks AS SELECT * FROM pg_fast_locks();
COMMENT ON FUNCTION pg_fast_locks IS 'the rows of the view pg_fast_locks';
COMMENT ON VIEW pg_fast_locks IS 'what became of all weak lock requests on relations';

CREATE FUNCTION pg_fast_locks_by_backend()
RETURNS TABLE (pid int, requests bigint, fastpath bigint, overflows bigint, strong_conflicts bigint,
               transactions bigint, overflowed_transactions bigint)
AS 'MODULE_PATHNAME', 'pg_fast_locks_by_backend_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_locks_by_backend AS SELECT * FROM pg_fast_locks_by_backend();
COMMENT ON FUNCTION pg_fast_locks_by_backend IS 'the rows of the view pg_fast_locks_by_backend';
COMMENT ON VIEW pg_fast_locks_by_backend IS 'the lock counters of each live backend';

CREATE FUNCTION pg_fast_lock_spikes()
RETURNS TABLE (at timestamptz, pid int, datid oid, query_id bigint, locks bigint, overflows bigint)
AS 'MODULE_PATHNAME', 'pg_fast_lock_spikes_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_lock_spikes AS SELECT * FROM pg_fast_lock_spikes();
COMMENT ON FUNCTION pg_fast_lock_spikes IS 'the rows of the view pg_fast_lock_spikes';
COMMENT ON VIEW pg_fast_lock_spikes IS 'the latest statements that took unusually many locks';

CREATE FUNCTION pg_fast_locks_by_database()
RETURNS TABLE (datid oid, datname text, requests bigint, fastpath bigint, overflows bigint, strong_conflicts bigint)
AS 'MODULE_PATHNAME', 'pg_fast_locks_by_database_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_locks_by_database AS SELECT * FROM pg_fast_locks_by_database();
COMMENT ON FUNCTION pg_fast_locks_by_database IS 'the rows of the view pg_fast_locks_by_database';
COMMENT ON VIEW pg_fast_locks_by_database IS 'the lock counters of each database';

CREATE FUNCTION pg_fast_locks_by_query()
RETURNS TABLE (datid oid, userid oid, query_id bigint, query text, overflowed_calls bigint, overflows bigint,
               plan_overflows bigint, exec_overflows bigint, peak_locks bigint, last_overflow timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_locks_by_query_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_locks_by_query AS SELECT * FROM pg_fast_locks_by_query();
COMMENT ON FUNCTION pg_fast_locks_by_query IS 'the rows of the view pg_fast_locks_by_query';
COMMENT ON VIEW pg_fast_locks_by_query IS 'the top-level statements that overflowed the fast-path slots';

CREATE FUNCTION pg_fast_locks_by_relation()
RETURNS TABLE (datid oid, relid oid, relation text, root_relid oid, root text, overflows bigint)
AS 'MODULE_PATHNAME', 'pg_fast_locks_by_relation_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_locks_by_relation AS SELECT * FROM pg_fast_locks_by_relation();
COMMENT ON FUNCTION pg_fast_locks_by_relation IS 'the rows of the view pg_fast_locks_by_relation';
COMMENT ON VIEW pg_fast_locks_by_relation IS 'the relations that found no free fast-path slot';

CREATE FUNCTION pg_fast_lock_sizing()
RETURNS TABLE (max_locks_per_transaction int, slots int, overflowed_transactions bigint, is_current boolean,
               note text)
AS 'MODULE_PATHNAME', 'pg_fast_lock_sizing_v1' LANGUAGE c PARALLEL RESTRICTED ROWS 11;
CREATE VIEW pg_fast_lock_sizing AS SELECT * FROM pg_fast_lock_sizing();
COMMENT ON FUNCTION pg_fast_lock_sizing IS 'the rows of the view pg_fast_lock_sizing';
COMMENT ON VIEW pg_fast_lock_sizing IS 'how many transactions would overflow on PostgreSQL 18 under each setting';

CREATE FUNCTION pg_fast_lock_advice()
RETURNS TABLE (kind text, object text, overflows bigint, advice text)
AS 'MODULE_PATHNAME', 'pg_fast_lock_advice_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_lock_advice AS SELECT * FROM pg_fast_lock_advice();
COMMENT ON FUNCTION pg_fast_lock_advice IS 'the rows of the view pg_fast_lock_advice';
COMMENT ON VIEW pg_fast_lock_advice IS 'what would end the overflows, worst first';

CREATE FUNCTION pg_fast_explain(query text, execute boolean DEFAULT false)
RETURNS TABLE (seq bigint, phase text, relid oid, relation text, mode text, outcome text)
AS 'MODULE_PATHNAME', 'pg_fast_explain_v1' LANGUAGE c STRICT;
COMMENT ON FUNCTION pg_fast_explain IS 'the lock requests of a query, in order; it is only planned unless execute is true';

-- Pins and exit

CREATE FUNCTION pg_fast_pins()
RETURNS TABLE (pid int, pin_spills bigint)
AS 'MODULE_PATHNAME', 'pg_fast_pins_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_pins AS SELECT * FROM pg_fast_pins();
COMMENT ON FUNCTION pg_fast_pins IS 'the rows of the view pg_fast_pins';
COMMENT ON VIEW pg_fast_pins IS 'how often each live backend has spilled a buffer pin from its eight-entry array';

CREATE FUNCTION pg_fast_exits()
RETURNS TABLE (pid int, backend_type text, datname text, usename text, exited_at timestamptz, session_ms float8,
               exit_code int, spilled_at_exit bigint, pin_release_ms float8, cleanup_ms float8, detach_ms float8,
               unmap_ms float8, total_ms float8, mapped_bytes bigint, page_table_bytes bigint)
AS 'MODULE_PATHNAME', 'pg_fast_exits_v1' LANGUAGE c PARALLEL RESTRICTED;
CREATE VIEW pg_fast_exits AS SELECT * FROM pg_fast_exits();
COMMENT ON FUNCTION pg_fast_exits IS 'the rows of the view pg_fast_exits';
COMMENT ON VIEW pg_fast_exits IS 'what the latest exits of backends cost';

CREATE FUNCTION pg_fast_exit_stats()
RETURNS TABLE (backend_type text, exits bigint, pin_spills bigint, pin_release_ms float8, unmap_ms float8,
               total_ms float8, max_ms float8, p50_ms float8, p99_ms float8, stats_reset timestamptz)
AS 'MODULE_PATHNAME', 'pg_fast_exit_stats_v1' LANGUAGE c PARALLEL RESTRICTED ROWS 10;
CREATE VIEW pg_fast_exit_stats AS SELECT * FROM pg_fast_exit_stats();
COMMENT ON FUNCTION pg_fast_exit_stats IS 'the rows of the view pg_fast_exit_stats';
COMMENT ON VIEW pg_fast_exit_stats IS 'the cost of exits by backend type';

-- Housekeeping

CREATE FUNCTION pg_fast_info()
RETURNS TABLE (version text, lock_tap boolean, pin_tap boolean, board text, board_bytes bigint, collector_pid int,
               collector_heartbeat timestamptz, dropped_spikes bigint, stats_reset timestamptz,
               unattributed_overflows bigint)
AS 'MODULE_PATHNAME', 'pg_fast_info_v1' LANGUAGE c PARALLEL RESTRICTED ROWS 1;
CREATE VIEW pg_fast_info AS SELECT * FROM pg_fast_info();
COMMENT ON FUNCTION pg_fast_info IS 'the rows of the view pg_fast_info';
COMMENT ON VIEW pg_fast_info IS 'the state of pg_fastpaths itself';

CREATE FUNCTION pg_fast_reset() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'pg_fast_reset_v1' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_fast_reset IS 'zeroes the statistics of pg_fastpaths, and returns the time';

REVOKE ALL ON FUNCTION pg_fast_reset FROM PUBLIC;
GRANT SELECT ON pg_fast_locks, pg_fast_locks_by_backend, pg_fast_lock_spikes, pg_fast_locks_by_database,
  pg_fast_locks_by_query, pg_fast_locks_by_relation, pg_fast_lock_sizing, pg_fast_lock_advice, pg_fast_pins,
  pg_fast_exits, pg_fast_exit_stats, pg_fast_info TO PUBLIC;
