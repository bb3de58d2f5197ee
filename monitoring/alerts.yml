# Alert rules for the metrics of pg_fastps --metrics.
groups:
  - name: pg_fastpaths
    rules:
      - alert: PostgresFastPathContention
        expr: >-
          rate(pg_fastpaths_lock_manager_seconds_total[5m]) >= 1
          and rate(pg_fastpaths_lock_overflows_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Backends overflow the fast-path lock slots and wait on LWLock:LockManager. Read pg_fast_advice().

      - alert: PostgresLockTableNearlyFull
        expr: pg_fastpaths_lock_table_used > 0.8 * pg_fastpaths_lock_table_capacity
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The shared lock table stays over 80% full, and statements fail when it runs out. Read pg_fast_lock_table.

      - alert: PostgresLockTableExhausted
        expr: increase(pg_fastpaths_lock_table_exhaustions_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Statements have failed with "out of shared memory" for lack of room for locks. Read pg_fast_advice().

      - alert: PostgresConnectionsNearlyFull
        expr: >-
          sum without (state) (pg_fastpaths_processes{state!="background"})
          > 0.9 * (pg_fastpaths_max_connections - pg_fastpaths_reserved_connections)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Over 90% of the connections open to ordinary roles are taken. Run pg_fastps --watch.

      - alert: PostgresLockQueue
        expr: pg_fastpaths_processes{state="waiting"} >= 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Five or more backends wait for locks. Run pg_fastps --blockers.

      - alert: PostgresSlowBackendExits
        expr: histogram_quantile(0.9, rate(pg_fastpaths_exit_duration_seconds_bucket[10m])) > 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: One exit in ten takes over 100 ms. Read pg_fast_exits, and consider huge pages or a pool.

      - alert: PgFastpathsDegraded
        expr: pg_fastpaths_lock_tap_up * pg_fastpaths_collector_up == 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The lock tap or the collector of pg_fastpaths is out. Read pg_fast_info and the server's log.

      - alert: PgFastpathsMetricsGone
        expr: present_over_time(pg_fastpaths_collector_up[1d]) unless pg_fastpaths_collector_up
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server's metrics have vanished, so these alerts cannot fire for it. Run pg_fastps --metrics on its host.

      - alert: PgFastpathsMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?pg_fastpaths[.]prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: The file of metrics is over five minutes old. Check the job that runs pg_fastps --metrics.
