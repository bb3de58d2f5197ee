\echo Use "ALTER EXTENSION pg_fastpaths UPDATE" to load this file. \quit

-- 0.2.0 has the same SQL objects as 0.1.0. Its changes are in the library.
