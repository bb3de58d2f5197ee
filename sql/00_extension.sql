-- This file tests the objects and settings that CREATE EXTENSION provides, and pg_fast_reset().
CREATE EXTENSION pg_fastpaths;

-- Every object has a comment.
SELECT pg_describe_object(classid, objid, 0) AS without_comment
FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_fastpaths') AND deptype = 'e'
  AND classid <> 'pg_type'::regclass
  AND NOT EXISTS (SELECT FROM pg_description WHERE classoid = classid AND objoid = objid);

-- The names and types that users' programs rely on.
\pset format unaligned
\pset tuples_only on
SELECT format('%s(%s): %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
FROM pg_proc WHERE probin = 'pg_fastpaths' ORDER BY proname, pronargs;
SELECT viewname FROM pg_views WHERE viewname LIKE 'pg\_fast\_%' ORDER BY 1;
SELECT name, vartype, boot_val, context FROM pg_settings WHERE name LIKE 'pg\_fastpaths.%' ORDER BY name COLLATE "C";
\pset format aligned
\pset tuples_only off

SELECT version = extversion AS version, lock_tap, pin_tap = (current_setting('server_version_num')::int < 190000) AS pin_tap FROM pg_fast_info, pg_extension WHERE extname = 'pg_fastpaths';

SELECT pg_fast_reset() AS reset_at \gset
SELECT i.stats_reset = :'reset_at' AS info, l.stats_reset = :'reset_at' AS locks FROM pg_fast_info i, pg_fast_locks l;
