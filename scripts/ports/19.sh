# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port 19", which tests on PostgreSQL 19 from Debian unstable or experimental.

server=$cache/pg19

unpack_server() {
  trap 'exit 75' EXIT # 75 is EX_TEMPFAIL. It tells the caller that the packages could not be downloaded.
  use_private_apt "$server/apt" amd64 'deb sid' 'deb experimental'
  unpack_with_libraries "$server" postgresql{,-client,-server-dev}-19 \
    {libpq5,libpq-dev}="$(apt-cache show postgresql-19 | sed -n 's/^Version: //p' | sed -n 1p)"
  trap - EXIT
  use_unpacked_c_library "$server" 19
  rm -r apt
}

set_up() {
  install_packages patchelf
  once "$server" unpack_server
}

check() {
  (($# > 0)) || set -- regress tap
  PG_CONFIG=$server/usr/lib/postgresql/19/bin/pg_config "$root/dev" test "$@"
}
