# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port 19", which tests on PostgreSQL 19 from Debian unstable or experimental.

server=$cache/pg19

# The packages may need a newer C library than this machine has, so the programs are patched to use the C library that
# is unpacked with them.
unpack_server() {
  local program libraries=$server/usr/lib/x86_64-linux-gnu
  trap 'exit 75' EXIT # 75 is EX_TEMPFAIL. It tells the caller that the packages could not be downloaded.
  use_private_apt "$server/apt" amd64 'deb sid' 'deb experimental'
  unpack_with_libraries "$server" postgresql{,-client,-server-dev}-19 \
    {libpq5,libpq-dev}="$(apt-cache show postgresql-19 | sed -n 's/^Version: //p' | sed -n 1p)"
  trap - EXIT
  for program in usr/lib/postgresql/19/{bin/*,lib/pgxs/src/test/regress/pg_regress}; do
    [[ $(head -c 2 "$program") != "#!" ]] || continue
    patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" "$program"
    patchelf --force-rpath --set-rpath "$libraries" "$program"
  done
  usr/lib/postgresql/19/bin/postgres --version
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
