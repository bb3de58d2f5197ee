#!/bin/sh
# This script runs the unit tests and pg_regress on FreeBSD or macOS. Use a throwaway machine, because the script
# installs into the machine's own server. The TAP tests are left out, because they need Linux's /proc.
set -eu
work=$(mktemp -d /tmp/pg_fastpaths.XXXXXX)
chmod 777 "$work"

# On macOS, the postmaster refuses to start if it finds no valid locale in the environment.
export LC_ALL=C

build() {
  "${MAKE:-make}" UNTESTED_PLATFORM=yes CC=cc CXX=c++ "$@"
}

# Runs a command line as the current user or, since the server refuses to run as root, as "nobody". The
# command must have only one line, because su passes it to root's shell, which may be csh.
as_server_user() {
  if [ "$(id -u)" = 0 ]; then
    (cd "$work" && su -m nobody -c "$1")
  else
    sh -c "$1"
  fi
}

# Prints the files that explain a failure, and exits.
fail_with() {
  cat "$@" >&2
  exit 1
}

build -j2 install
build -j2 unitcheck RUN= MEMORY_CHECKS= THREAD_CHECKS=

as_server_user "initdb -A trust -U postgres -E UTF8 --no-locale -D $work/data"
cat >>"$work/data/postgresql.conf" <<END
listen_addresses = ''
unix_socket_directories = '$work'
shared_preload_libraries = 'pg_fastpaths'
END
as_server_user "pg_ctl start -D $work/data -l $work/log" || fail_with "$work/log"
trap 'as_server_user "pg_ctl stop -D $work/data"' EXIT

export PGHOST="$work" PGUSER=postgres
build TAP_TESTS= installcheck || fail_with regression.diffs "$work/log"
pg_fastps -D "$work/data" aux | grep checkpointer
