-- An application's test that its queries fit the fast-path slots. It needs test/cases/unpruned_partitions.
BEGIN;
SELECT plan(3);

INSERT INTO event SELECT 2000000000 + n, n FROM generate_series(1, 39) n;
SELECT is(count(*), 39::bigint, 'the fixtures are there') FROM event WHERE id > 2000000000;

SELECT ok(fits, coalesce(advice, 'one day fits')) FROM pg_fast_check('SELECT * FROM event WHERE day = 3');
SELECT is(kind, 'unpruned_partitions', 'all days do not') FROM pg_fast_check('SELECT * FROM event WHERE account = 7');

SELECT * FROM finish();
ROLLBACK;
