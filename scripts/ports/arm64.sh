# shellcheck shell=bash disable=SC2154
# Debian's PostgreSQL 15 for arm64, under qemu.

system=$cache/arm64

# Each program gets a wrapper, so that they can start each other without binfmt_misc.
unpack_system() {
  local program
  use_private_apt "$system/apt" arm64 'deb bookworm'
  unpack_with_libraries "$system" postgresql{,-client,-server-dev}-15 libpq5 libpq-dev krb5-multidev libkrb5-dev \
    libncurses-dev libfmt-dev libsqlite3-dev libgtest-dev
  for program in usr/lib/postgresql/15/{bin/*,lib/pgxs/src/test/regress/pg_regress}; do wrap "$program"; done
  rm -r apt
}

wrap() {
  mv "$1" "$1.arm64"
  printf '#!/bin/sh\nexec qemu-aarch64 -L %q "$0.arm64" "$@"\n' "$system" >"$1"
  chmod +x "$1"
}

set_up() {
  install_packages g++-aarch64-linux-gnu qemu-user
  once "$system" unpack_system
}
