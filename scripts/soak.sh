#!/usr/bin/env bash
# ./dev soak [scale] [sanitizers] [suites=DIR]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# PostgreSQL's own regression and isolation suites, with the library preloaded. DIR is the build tree of the
# server that PG_CONFIG names.
run_suites() (
  tree=$(realpath "$1")
  install_build_packages procps
  stage_extension
  make_cluster suites "shared_preload_libraries = 'pg_fastpaths'" "max_prepared_transactions = 10" \
    "pg_fastpaths.log_min_overflows = 50" "compute_query_id = regress"
  start_cluster
  umask 0 # psql and the server, which may be different users, write the same files
  for suite in regress isolation; do
    say "PostgreSQL's $suite suite"
    make -s -C "$tree/src/test/$suite"
    mkdir -m 777 "$work/$suite" "$work/$suite/results"
    make -s -C "$tree/src/test/$suite" "$([[ $suite == regress ]] && echo installcheck-parallel || echo installcheck)" \
      EXTRA_REGRESS_OPTS="--outputdir=$work/$suite" | tail -n 5 || die "$(head -n 100 "$work/$suite/regression.diffs")"
  done
  sql -x -c 'CREATE EXTENSION pg_fastpaths' -c "
    SELECT lock_tap, requests, overflows, unattributed_overflows,
           (SELECT sum(overflows) FROM pg_fast_locks_by_query) AS by_query,
           (SELECT sum(overflows) FROM pg_fast_locks_by_relation) AS by_relation
    FROM pg_fast_locks, pg_fast_info"
)

(($# > 0)) || set -- scale sanitizers
for what; do
  case $what in
    scale) SOAK=1 "$root/dev" test t/071_full_tables.pl t/230_random_workload.pl t/240_churn.pl ;;
    sanitizers)
      SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' BUILD_DIR=$root/build/sanitized \
        setarch -R "$root/dev" test regress tap
      ;;
    suites=*) run_suites "${what#*=}" ;;
    *) die "There are no slow tests called \"$what\"." ;;
  esac
done
