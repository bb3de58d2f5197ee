# This file configures prometheus-sql-exporter. List each server under `connections`, with a database that has the
# extension. Each query becomes the metric sql_NAME, whose label `col` names the value column.
jobs:
  - name: pg_fastpaths
    interval: 30s
    connections:
      - postgres://prometheus@127.0.0.1:5432/postgres?sslmode=disable
    queries:
      - name: pg_fastpaths_locks
        help: Weak lock requests by outcome, and how many transactions overflowed
        labels: [role]
        values: [requests, fastpath, overflows, strong_conflicts, transactions, overflowed_transactions]
        query: >-
          SELECT CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END AS role, *
          FROM pg_fast_locks WHERE requests IS NOT NULL

      - name: pg_fastpaths_database_locks
        help: Lock requests and overflows of the 50 databases with the most overflows
        labels: [datname]
        values: [requests, overflows]
        query: >-
          SELECT datname, requests, overflows FROM pg_fast_locks_by_database
          WHERE datname IS NOT NULL AND requests IS NOT NULL ORDER BY overflows DESC LIMIT 50

      - name: pg_fastpaths_sizing
        help: Transactions that would overflow on PostgreSQL 18, by max_locks_per_transaction
        labels: [setting]
        values: [overflowed_transactions]
        query: >-
          SELECT max_locks_per_transaction::text AS setting, overflowed_transactions FROM pg_fast_lock_sizing
          WHERE overflowed_transactions IS NOT NULL

      - name: pg_fastpaths_exits
        help: Exits of backends, and the milliseconds that they took
        labels: [backend_type]
        values: [exits, total_ms, p99_ms]
        allow_zero_rows: true
        query: SELECT backend_type, exits, total_ms, p99_ms FROM pg_fast_exit_stats WHERE backend_type IS NOT NULL
