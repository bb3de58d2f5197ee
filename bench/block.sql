-- A pgbench script that runs the query of --select-only inside a transaction block.
\set aid random(1, 100000)
BEGIN;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
END;
