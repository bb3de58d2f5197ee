# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port timescaledb", which tests the advice about hypertables on the PostgreSQL 17
# and the TimescaleDB of Debian 13.

server=$cache/timescaledb

unpack_server() {
  use_private_apt "$server/apt" amd64 'deb trixie'
  unpack_with_libraries "$server" postgresql{,-client,-server-dev}-17 postgresql-17-timescaledb libpq5 libpq-dev
  use_unpacked_c_library "$server" 17
  rm -r apt
}

set_up() {
  install_packages patchelf
  once "$server" unpack_server
}

check() {
  PG_CONFIG=$server/usr/lib/postgresql/17/bin/pg_config "$root/dev" test t/ports/timescaledb.pl
}
