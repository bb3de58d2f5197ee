\echo Use "ALTER EXTENSION pg_fastpaths UPDATE" to load this file. \quit

-- The SQL objects of 0.3.0 are those of 0.2.0.
