#!/usr/bin/env bash
# This script runs the slow tests: at large scale, under sanitizers, with EXEC_BACKEND, and PostgreSQL's own suites.
# Usage: ./dev soak [scale] [sanitizers] [exec-backend] [suites=DIR]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# Runs PostgreSQL's own regression and isolation suites, with the library preloaded. The argument is the build tree of
# the server that PG_CONFIG names.
run_suites() (
  tree=$(realpath "$1")
  install_build_packages procps
  stage_extension
  make_cluster suites "shared_preload_libraries = 'pg_fastpaths'" "max_prepared_transactions = 10" \
    "pg_fastpaths.log_min_overflows = 50" "compute_query_id = regress"
  start_cluster
  umask 0 # psql and the server write the same files, and may run as different users.
  for suite in regress isolation; do
    say "PostgreSQL's $suite suite"
    make -s -C "$tree/src/test/$suite"
    mkdir -m 777 "$work/$suite" "$work/$suite/results"
    target=installcheck
    if [[ $suite == regress ]]; then
      target=installcheck-parallel
    fi
    make -s -C "$tree/src/test/$suite" "$target" EXTRA_REGRESS_OPTS="--outputdir=$work/$suite" | tail -n 5 ||
      die "$(head -n 100 "$work/$suite/regression.diffs")"
  done
  sql -x -c 'CREATE EXTENSION pg_fastpaths' -c "
    SELECT lock_tap, requests, overflows, unattributed_overflows,
           (SELECT sum(overflows) FROM pg_fast_locks_by_query) AS by_query,
           (SELECT sum(overflows) FROM pg_fast_locks_by_relation) AS by_relation
    FROM pg_fast_locks, pg_fast_info"
)

# Sets PG_CONFIG to a server with assertions, built from Debian's source of its version.
# Arguments: a name for the build, then more options for configure.
build_server() {
  install_build_packages bison flex libipc-run-perl
  local major home release
  major=$("$PG_CONFIG" --version | grep -oP '\d+' | head -n 1)
  home=$root/build/$1-$major
  PG_CONFIG=$home/bin/pg_config
  [[ ! -e $home/done ]] || return 0

  say "Building PostgreSQL $major in $home"
  (
    # shellcheck source=/dev/null
    release=$(source /etc/os-release && echo "$VERSION_CODENAME")
    use_private_apt "$home/apt" "$(dpkg --print-architecture)" "deb-src $release"
    cd "$home"
    apt-get source -qq --download-only "postgresql-$major" ||
      die "Debian $release has no PostgreSQL $major. Set PG_CONFIG to a server built with --enable-cassert."
    tar xf ./*.orig.tar.bz2
    cd postgresql-"$major".*/
    ./configure -q --prefix="$home" --enable-cassert --enable-debug --enable-tap-tests --without-{icu,readline,zlib} \
      CFLAGS=-O1 "${@:2}"
    make -s -j"$(nproc)" install-world-bin
  )
  touch "$home/done"
}

# Runs the server tests under AddressSanitizer and UBSan, on a server with assertions.
run_sanitized() (
  install_build_packages
  [[ $("$PG_CONFIG" --configure) == *--enable-cassert* ]] || build_server assertions
  export PG_CONFIG SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' BUILD_DIR=$root/build/sanitized
  setarch -R "$root/dev" test regress tap
  SOAK=1 setarch -R "$root/dev" test "${ordinary_role_tests[@]}"
)

# Runs the server tests with EXEC_BACKEND, where a child inherits no memory from the postmaster, as on Windows.
run_without_fork() (
  install_build_packages
  build_server exec-backend CPPFLAGS=-DEXEC_BACKEND
  PG_CONFIG=$PG_CONFIG BUILD_DIR=$root/build/without-fork setarch -R "$root/dev" test regress tap
)

ordinary_role_tests=(t/250_differential.pl t/251_interrupted.pl)
(($# > 0)) || set -- scale sanitizers
for test_name; do
  case $test_name in
    scale)
      SOAK=1 "$root/dev" test "${ordinary_role_tests[@]}" \
        t/{071_full_tables,086_advice_severity,121_lock_storm,230_random_workload,240_churn}.pl
      ;;
    sanitizers) run_sanitized ;;
    exec-backend) run_without_fork ;;
    suites=*) run_suites "${test_name#*=}" ;;
    *) die "There are no slow tests called \"$test_name\"." ;;
  esac
done
