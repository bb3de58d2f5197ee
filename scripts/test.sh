#!/usr/bin/env bash
# This script builds and runs the tests. The server tests use a private copy of the server.
# Usage: ./dev test [unit] [orderings] [regress] [tap] [fuzz] [t/FILE.pl ...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

run_regress() {
  say "pg_regress"
  make_cluster regress "shared_preload_libraries = 'pg_fastpaths'"
  start_cluster
  run_make installcheck TAP_TESTS= || {
    cat "$build/regression.diffs"
    cp "$PGDATA/log" "$build/results/server.log"
    die "The results and the server's log are in $build/results."
  }
  stop_cluster
  unset PGDATA PGHOST PGUSER PGDATABASE
}

# Puts Prometheus's programs on the PATH. They are only unpacked, because installing them would start their services.
unpack_prometheus() {
  unpack_packages prometheus prometheus-node-exporter prometheus-sql-exporter || return 0
  cp -r "$unpacked/usr/bin" "$stage/prometheus"
  PATH=$PATH:$stage/prometheus
}

run_fuzz() {
  install_packages clang libclang-rt-dev
  say "Fuzzing the board reader"
  run_make fuzzcheck
}

# Runs the given TAP tests. The logs are kept if a test fails, or if KEEP_LOGS is set.
run_tap() {
  find_tap_modules >/dev/null || install_packages postgresql-server-dev-all
  unpack_prometheus
  add_extension pg-wait-sampling
  add_extension pgtap
  run_make install-test-modules DESTDIR="$stage"
  say "TAP tests"
  copy_to_work t test monitoring completion docs README.md
  local status=0
  as_server_user env TESTDIR="$work" TESTLOGDIR="$work/tmp_check/log" TESTDATADIR="$work/tmp_check" \
    prove -I "$(find_tap_modules)" --ext .pl --timer -j"${JOBS:-2}" "$@" || status=$?
  [[ $status != 0 || -n ${KEEP_LOGS-} ]] || return 0
  rm -rf "$build/log"
  cp -r "$work/tmp_check/log" "$build/log"
  echo "The logs are in $build/log."
  return "$status"
}

(($# > 0)) || set -- unit regress tap
install_build_packages libgtest-dev libipc-run-perl procps gdb tmux sqlite3 strace time libfaketime
if [[ $* =~ regress|tap|t/ ]]; then
  stage_extension
else
  make_stage
fi
tap_files=()
for test_name; do
  case $test_name in
    unit)
      say "Unit tests"
      run_make unitcheck
      ;;
    orderings)
      install_packages relacy-dev
      say "Memory orderings"
      run_make orderingcheck
      ;;
    regress) run_regress ;;
    fuzz) run_fuzz ;;
    tap) tap_files+=(t) ;;
    t/*.pl) tap_files+=("$test_name") ;;
    *) die "There are no tests called \"$test_name\"." ;;
  esac
done
((${#tap_files[@]} == 0)) || run_tap "${tap_files[@]}"
