SET pg_fastpaths.track_locks = on;
CREATE TABLE item (id int PRIMARY KEY, name text UNIQUE);
CREATE TABLE audit (id int);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NULL; END';
CREATE TRIGGER note AFTER INSERT ON item FOR EACH ROW EXECUTE FUNCTION note();

INSERT INTO item VALUES (0);  -- the trigger's first run locks the table once more, to learn its row type
DELETE FROM item;

-- Cold caches add requests for catalogs, and a strong lock anywhere in the cluster can close the fast path.
CREATE FUNCTION requests(query text, execute bool DEFAULT false)
RETURNS TABLE (phase text, relation text, mode text, had_room bool) LANGUAGE sql AS
$$ SELECT phase, relation, mode, outcome <> 'overflow' FROM pg_fast_explain(query, execute) WHERE relid >= 16384 ORDER BY seq $$;

SELECT * FROM requests('SELECT name FROM item WHERE id = 1');
SELECT * FROM requests('SELECT name FROM item WHERE id = $1 FOR UPDATE');

-- It runs the query only when told to.
SELECT * FROM requests('INSERT INTO item VALUES (1)');
SELECT count(*) FROM item;
SELECT * FROM requests('INSERT INTO item VALUES (1)', true);
SELECT count(*) FROM item;

-- A lock that is held already is no request.
BEGIN;
LOCK item IN ACCESS SHARE MODE;
SELECT * FROM requests('TABLE item');
COMMIT;

-- The outcomes are those that pg_locks shows.
SELECT string_agg('TABLE plain' || n, ' UNION ALL ') AS wide FROM pg_fast_locks, generate_series(1, slots + 10) n \gset
BEGIN;
SELECT string_agg(format('%s %s', relid, outcome = 'fastpath'), ',' ORDER BY relid) AS explained,
       count(*) FILTER (WHERE outcome = 'overflow') >= 10 AS overflowed
FROM pg_fast_explain(:'wide') WHERE relid >= 16384 \gset
SELECT :'overflowed' AS overflowed, :'explained' = string_agg(format('%s %s', relation, fastpath), ',' ORDER BY relation) AS agree
FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384;
COMMIT;

SELECT pg_fast_explain('SELEC 1');
SELECT pg_fast_explain('TABLE missing');
\set VERBOSITY terse
SELECT pg_fast_explain('');
SELECT pg_fast_explain('SELECT 1; SELECT 2');
SELECT pg_fast_explain('DROP TABLE item');
SELECT pg_fast_explain('COMMIT', true);
SELECT pg_fast_explain('SELECT $1::int', true);
SELECT pg_fast_explain('SELECT 1 / (id - 1) FROM item', true);
SELECT pg_fast_explain($$ SELECT pg_fast_explain('SELECT') $$, true);

-- The tap is as it was.
SELECT * FROM requests('TABLE audit');
SET pg_fastpaths.track_locks = off;
SELECT pg_fast_explain('SELECT');
