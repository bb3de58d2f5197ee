#!/bin/sh
# This script runs the unit tests and pg_regress on FreeBSD or macOS. Use a throwaway machine, because the script
# installs into the machine's own server. The TAP tests are left out, because they need Linux's /proc.
set -eu
work=$(mktemp -d /tmp/pg_fastpaths.XXXXXX)
chmod 777 "$work"

build() {
  "${MAKE:-make}" UNTESTED_PLATFORM=yes CC=cc CXX=c++ "$@"
}

# Runs a command line as the current user or, since the server refuses to run as root, as "nobody".
as_server_user() {
  if [ "$(id -u)" = 0 ]; then
    su -m nobody -c "$1"
  else
    sh -c "$1"
  fi
}

build -j2 install
build -j2 unitcheck RUN= MEMORY_CHECKS= THREAD_CHECKS=
as_server_user "initdb -A trust -U postgres -D $work/data &&
  pg_ctl start -D $work/data -l $work/log -o '-h \"\" -k $work -c shared_preload_libraries=pg_fastpaths'"
trap 'as_server_user "pg_ctl stop -D $work/data"' EXIT
PGHOST=$work PGUSER=postgres build TAP_TESTS= installcheck
pg_fastps -D "$work/data" aux | grep checkpointer
