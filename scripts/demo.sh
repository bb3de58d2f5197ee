#!/usr/bin/env bash
# This script demonstrates pg_fastpaths on a throwaway server. It runs a workload that overflows the fast-path lock
# slots, and then causes a lock queue. It shows the same four things as the README, in the same order.
# Usage: ./dev demo
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# Prints a heading, a query and its result.
show() {
  say "$1"
  echo "$2;"
  echo
  sql -P pager=off -c "$2"
}

# Waits until a query returns true.
wait_for() {
  until [[ $(sql -Atc "$1") == t ]]; do sleep 0.1; done
}

install_build_packages procps
PROGRESS=1 stage_extension

say "Starting a throwaway server"
make_cluster demo "shared_preload_libraries = 'pg_fastpaths'"
start_cluster
sql -c 'CREATE EXTENSION pg_fastpaths'
pgbench --initialize --quiet --scale=5 2>/dev/null
for name in twenty_tables unpruned_partitions; do sql -f "$root/test/cases/$name/setup.sql"; done
sql -c 'ANALYZE' -c 'SELECT pg_fast_reset()' >/dev/null

say "Running pgbench, and two queries that overflow the fast-path lock slots"
pgbench --no-vacuum --client=4 --time=5 --builtin=tpcb-like@8 \
  --file="$root/test/cases/twenty_tables/txn.sql@1" \
  --file="$root/test/cases/unpruned_partitions/txn.sql@1" >/dev/null &
load=$!
wait_for "SELECT overflowed_transactions > 100 FROM pg_fast_locks"

show "1. What each process is doing" "SELECT pid, title, wait_event FROM pg_fast_titles() ORDER BY pid"
say "The same without a connection: pg_fastps"
pg_fastps --width 110
wait "$load"

show "2. How many locks overflowed, which means that they found no free fast-path slot" \
  "SELECT requests, fastpath, overflows, transactions, overflowed_transactions, slots FROM pg_fast_locks"
show "Which queries overflowed" \
  "SELECT left(query, 48) AS query, overflowed_calls, overflows, peak_locks
FROM pg_fast_locks_by_query ORDER BY overflows DESC LIMIT 2"
say "What to do about them: SELECT * FROM pg_fast_advice()"
sql -At -c "
  SELECT format(E'%s: %s, %s\n%s\n%s', severity, kind, object, advice, fix || E'\n')
  FROM pg_fast_advice() WHERE overflows > 0" | fold --spaces --width=110

wait_for "SELECT count(*) >= 4 FROM pg_fast_exits WHERE session_ms > 4000"
show "3. What the backends paid for their buffer pins and for their exit" \
  "SELECT exits, pin_spills, pin_release_ms, unmap_ms, total_ms, max_ms
FROM pg_fast_exit_stats WHERE backend_type = 'client backend'"
show "The exits of pgbench's backends" \
  "SELECT pid, pin_release_ms, cleanup_ms, unmap_ms, total_ms, pg_size_pretty(mapped_bytes) AS mapped
FROM pg_fast_exits WHERE session_ms > 4000"

say "4. An incident: a report leaves its transaction open, a migration waits for it, and other queries queue behind it"
since=$(date -d '1 second' '+%F %T %z')
pgbench --no-vacuum --client=8 --time=14 --rate=300 --select-only >/dev/null &
load=$!
PGAPPNAME=report sql -c 'BEGIN' -c 'SELECT sum(abalance) FROM pgbench_accounts' -c '\! sleep 8' -c 'COMMIT' \
  >/dev/null &
wait_for "SELECT count(*) > 0 FROM pg_fast_titles() WHERE activity = 'idle in transaction' AND now() - since > '2 s'"
PGAPPNAME=migrate sql -c 'ALTER TABLE pgbench_accounts ADD note text'
incident=$(date -d '2 seconds ago' '+%F %T %z')
wait "$load"

say "The incident is over. What happened? pg_fastps --advice --since '$since'"
pg_fastps --advice --since "$since" --width 110
say "Who blocked whom: pg_fastps --at '$incident' --blockers"
pg_fastps --at "$incident" --blockers --width 130
report=$(mktemp -t pg_fastpaths-report.XXXXXX.html)
pg_fastps --report "$report"
say "The whole incident on one page, for a browser: $report"
stop_cluster
