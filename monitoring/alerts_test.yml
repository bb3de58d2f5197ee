# This file tests alerts.yml with "promtool test rules". It simulates four servers, identified by their ports:
#   5432 has every problem that a reporting server can have.
#   5433 comes close to each alert's condition, but no alert may fire for it.
#   5434 has no connection left for ordinary roles.
#   5435 has stopped reporting.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pg_fastpaths_lock_manager_seconds_total{port="5432"}', values: 0+70x30}
      - {series: 'pg_fastpaths_lock_manager_seconds_total{port="5433"}', values: 0+50x30}
      - {series: 'pg_fastpaths_lock_overflows_total{port="5432"}', values: 0+1000x30}
      - {series: 'pg_fastpaths_lock_overflows_total{port="5433"}', values: 0+1000x30}
      - {series: 'pg_fastpaths_lock_table_capacity{port="5432"}', values: 1000x30}
      - {series: 'pg_fastpaths_lock_table_capacity{port="5433"}', values: 1000x30}
      - {series: 'pg_fastpaths_lock_table_used{port="5432"}', values: 801x30}
      - {series: 'pg_fastpaths_lock_table_used{port="5433"}', values: 800x26 990x3}
      - {series: 'pg_fastpaths_lock_table_exhaustions_total{port="5432"}', values: 0x25 1x4}
      - {series: 'pg_fastpaths_lock_table_exhaustions_total{port="5433"}', values: 0x5 3x19 0x4}
      - {series: 'pg_fastpaths_refused_connections_total{port="5432"}', values: 0x27 1x2}
      - {series: 'pg_fastpaths_refused_connections_total{port="5433"}', values: 0x20 9x9}
      - {series: 'pg_fastpaths_deadlocks_total{port="5432"}', values: 0x25 3x4}
      - {series: 'pg_fastpaths_deadlocks_total{port="5433"}', values: 0x25 2x4}
      - {series: 'pg_fastpaths_synchronous_standby_wait_seconds{port="5432"}', values: 0x29 11}
      - {series: 'pg_fastpaths_synchronous_standby_wait_seconds{port="5433"}', values: 10x30}
      - {series: 'pg_fastpaths_max_connections{port="5432"}', values: 100x30}
      - {series: 'pg_fastpaths_max_connections{port="5433"}', values: 100x30}
      - {series: 'pg_fastpaths_max_connections{port="5434"}', values: 20x30}
      - {series: 'pg_fastpaths_reserved_connections{port="5432"}', values: 0x30}
      - {series: 'pg_fastpaths_reserved_connections{port="5433"}', values: 0x30}
      - {series: 'pg_fastpaths_reserved_connections{port="5434"}', values: 3x30}
      - {series: 'pg_fastpaths_processes{port="5434",state="idle"}', values: 17x30}
      - {series: 'pg_fastpaths_processes{port="5432",state="idle"}', values: 86x30}
      - {series: 'pg_fastpaths_processes{port="5432",state="waiting"}', values: 5x30}
      - {series: 'pg_fastpaths_processes{port="5433",state="idle"}', values: 86x30}
      - {series: 'pg_fastpaths_processes{port="5433",state="waiting"}', values: 4x30}
      - {series: 'pg_fastpaths_processes{port="5433",state="background"}', values: 8x30}
      - {series: 'pg_fastpaths_exit_duration_seconds_bucket{port="5432",le="0.1"}', values: 0+8x30}
      - {series: 'pg_fastpaths_exit_duration_seconds_bucket{port="5432",le="0.3"}', values: 0+10x30}
      - {series: 'pg_fastpaths_exit_duration_seconds_bucket{port="5432",le="+Inf"}', values: 0+10x30}
      - {series: 'pg_fastpaths_exit_duration_seconds_bucket{port="5433",le="0.1"}', values: 0+19x30}
      - {series: 'pg_fastpaths_exit_duration_seconds_bucket{port="5433",le="0.3"}', values: 0+20x30}
      - {series: 'pg_fastpaths_exit_duration_seconds_bucket{port="5433",le="+Inf"}', values: 0+20x30}
      - {series: 'pg_fastpaths_xids_left{port="5432"}', values: 499000000x30}
      - {series: 'pg_fastpaths_xids_left{port="5433"}', values: 501000000x30}
      - {series: 'pg_fastpaths_lock_tap_up{port="5432"}', values: 0x30}
      - {series: 'pg_fastpaths_lock_tap_up{port="5433"}', values: 1x30}
      - {series: 'pg_fastpaths_collector_up{port="5432"}', values: 1x30}
      - {series: 'pg_fastpaths_collector_up{port="5433"}', values: 1x25 0x4}
      - {series: 'pg_fastpaths_collector_up{port="5435"}', values: 1x10 stale}
      - {series: 'node_textfile_mtime_seconds{port="5432",file="/x/pg_fastpaths.prom"}', values: 600x30}
      - {series: 'node_textfile_mtime_seconds{port="5433",file="/x/pg_fastpaths.prom"}', values: 1560x30}
      - {series: 'node_textfile_mtime_seconds{port="5433",file="/x/other.prom"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, port) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PostgresFastPathContention",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresConnectionsNearlyFull",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresLockTableNearlyFull",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresLockTableExhausted",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresConnectionsRefused",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresDeadlocks",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresSynchronousStandbyStalled",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresLockQueue",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresSlowBackendExits",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresWraparoundNear",port="5432"}', value: 1}
          - {labels: '{alertname="PgFastpathsDegraded",port="5432"}', value: 1}
          - {labels: '{alertname="PgFastpathsMetricsStale",port="5432"}', value: 1}
          - {labels: '{alertname="PostgresConnectionsNearlyFull",port="5434"}', value: 1}
          - {labels: '{alertname="PgFastpathsMetricsGone",port="5435"}', value: 1}
