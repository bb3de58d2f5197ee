#!/usr/bin/env bash
# This script builds the extension, and runs the benchmarks in bench/ on a private copy of the server.
# Usage: ./dev bench [PART...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages valgrind procps python3-psycopg2
stage_extension
add_extension pg-wait-sampling
copy_to_work bench test
# Some benchmarks open 1,000 connections.
ulimit -Sn "$(ulimit -Hn)"
as_server_user /usr/bin/python3 -B bench/run.py "$@"
if [[ -d $work/results ]]; then
  mkdir -p "$build/bench"
  cp "$work"/results/* "$build/bench"
  say "The tables are in $build/bench"
fi
