-- This file tests a backend's own row in pg_fast_titles() and pg_fast_title_history().
SET update_process_title = on;  -- it is off by default on Windows
SET pg_fastpaths.track_titles = on;
SET application_name = 'a "name"';
SELECT backend_type, datname = current_database() AS datname, usename = session_user AS usename, application_name,
       activity, title LIKE 'postgres: % SELECT' AS title, since = statement_timestamp() AS since, wait_event, blocked_by
FROM pg_fast_titles() WHERE pid = pg_backend_pid();

BEGIN;
CREATE TEMP TABLE scratch (i int);
SELECT 1 / 0;
ROLLBACK;
SELECT activity, duration_ms >= 0 AS has_ended
FROM (SELECT * FROM pg_fast_title_history(pg_backend_pid()) ORDER BY seq DESC LIMIT 9) latest ORDER BY seq;

SELECT count(*) FROM pg_fast_title_history(-1);
SELECT count(*) > 0 AS all_backends FROM pg_fast_title_history() WHERE pid = pg_backend_pid();

SET pg_fastpaths.track_titles = off;
SELECT title, activity FROM pg_fast_titles() WHERE pid = pg_backend_pid();
