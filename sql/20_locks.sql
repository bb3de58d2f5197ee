SET pg_fastpaths.track_locks = on;
SET pg_fastpaths.track_exits = on;

-- More tables than there are slots, on any server.
SELECT count(*) AS tables, string_agg('plain' || n, ', ') AS names FROM pg_fast_locks, generate_series(1, slots + 10) n \gset
\set ECHO none
SELECT format('CREATE TABLE plain%s ()', n) FROM generate_series(1, :tables) n \gexec
\set ECHO all

-- The first round fills the caches. In the second, the counters grow by just what pg_locks shows.
PREPARE counters AS SELECT requests, fastpath, overflows + strong_conflicts AS slow
  FROM pg_fast_locks_by_backend() WHERE pid = pg_backend_pid();
LOCK :names IN ACCESS SHARE MODE \; EXECUTE counters \gset
BEGIN;
EXECUTE counters \gset before_
LOCK :names IN ACCESS SHARE MODE;
EXECUTE counters \gset after_
SELECT :after_requests - :before_requests = count(*) AS requests,
       :after_fastpath - :before_fastpath = count(*) FILTER (WHERE fastpath) AS fastpath,
       :after_slow - :before_slow = count(*) FILTER (WHERE NOT fastpath) AS slow,
       count(*) = :tables AS all_tables
FROM pg_locks
WHERE pid = pg_backend_pid() AND relation::regclass::text LIKE 'plain%';
COMMIT;

SELECT overflows >= 20 AS overflows, overflowed_transactions >= 2 AS transactions,
       requests = fastpath + overflows + strong_conflicts AS adds_up
FROM pg_fast_locks;

-- Each open cursor pins a page, and the array holds eight.
CREATE TABLE pages WITH (fillfactor = 10) AS SELECT repeat('x', 500) FROM generate_series(1, 20);
SELECT coalesce(pin_spills, 0) AS spills FROM pg_fast_pins WHERE pid = pg_backend_pid() \gset
BEGIN;
DO $$ BEGIN
  FOR n IN 1..20 LOOP
    EXECUTE format('DECLARE c%s CURSOR FOR TABLE pages', n);
    EXECUTE format('MOVE %1$s IN c%1$s', n);
  END LOOP;
END $$;
SELECT coalesce(pin_spills - :spills >= 12, NOT pin_tap) AS spilled FROM pg_fast_pins, pg_fast_info WHERE pid = pg_backend_pid();
COMMIT;
