# This file has the Prometheus alert rules for the metrics of pg_fastps --metrics.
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
          summary: The shared lock table is over 80% full. Statements fail once it is full. Read pg_fast_lock_table.

      - alert: PostgresLockTableExhausted
        expr: increase(pg_fastpaths_lock_table_exhaustions_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Statements failed with "out of shared memory" because the lock table was full. Read pg_fast_advice().

      - alert: PostgresConnectionsNearlyFull
        expr: >-
          sum without (state) (pg_fastpaths_processes{state!="background"})
          > 0.9 * (pg_fastpaths_max_connections - pg_fastpaths_reserved_connections)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Over 90% of the connections available to ordinary roles are in use. Run pg_fastps --watch.

      - alert: PostgresConnectionsRefused
        expr: increase(pg_fastpaths_refused_connections_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The server has refused connections. Run pg_fastps --advice.

      - alert: PostgresDeadlocks
        expr: increase(pg_fastpaths_deadlocks_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Transactions keep failing because of deadlocks. Run pg_fastps --advice.

      - alert: PostgresSynchronousStandbyStalled
        expr: pg_fastpaths_synchronous_standby_wait_seconds > 10
        labels: {severity: critical}
        annotations:
          summary: Commits hang because a synchronous standby does not confirm them. Run pg_fastps --advice.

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
          summary: One exit in ten takes over 100 ms. Read pg_fast_exits, and consider huge pages or a pooler.

      - alert: PostgresWraparoundNear
        expr: pg_fastpaths_xids_left < 500e6 or pg_fastpaths_multixacts_left < 500e6
        labels: {severity: critical}
        annotations:
          summary: The server is running out of transaction ids or MultiXacts. Run pg_fastps --advice.

      - alert: PgFastpathsDegraded
        expr: pg_fastpaths_lock_tap_up * pg_fastpaths_collector_up == 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The lock tap or the collector of pg_fastpaths is not working. Read pg_fast_info and the server log.

      - alert: PgFastpathsMetricsGone
        expr: present_over_time(pg_fastpaths_collector_up[1d]) unless pg_fastpaths_collector_up
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server's metrics are missing, so its alerts cannot fire. Run pg_fastps --metrics on its host.

      - alert: PgFastpathsMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?pg_fastpaths[.]prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: The metrics file is over five minutes old. Check the job that runs pg_fastps --metrics.
