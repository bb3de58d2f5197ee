# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port arm64", which tests on Debian's PostgreSQL 15 for arm64 under qemu.

system=$cache/arm64

# Each program gets a wrapper, so that the programs can start each other without binfmt_misc.
unpack_system() {
  local program
  use_private_apt "$system/apt" arm64 'deb bookworm'
  unpack_with_libraries "$system" postgresql{,-client,-server-dev}-15 libpq5 libpq-dev krb5-multidev libkrb5-dev \
    libncurses-dev libfmt-dev libsqlite3-dev libgtest-dev
  for program in usr/lib/postgresql/15/{bin/*,lib/pgxs/src/test/regress/pg_regress}; do
    wrap_in_qemu "$program"
  done
  mkdir headers
  ln -s -t headers /usr/include/{boost,CLI,date,nlohmann}
  rm -r apt
}

# Replaces a program with a script that runs it under qemu.
wrap_in_qemu() {
  mv "$1" "$1.arm64"
  # shellcheck disable=SC2016 # the wrapper expands these variables, not this script
  printf '#!/bin/sh\nexec qemu-aarch64 -0 "$0" -L %q "$0.arm64" "$@"\n' "$system" >"$1"
  chmod +x "$1"
}

set_up() {
  install_packages g++-aarch64-linux-gnu qemu-user
  once "$system" unpack_system
}

# Sanitizers and gdb do not work under qemu, and /proc describes qemu instead of the emulated process. So the tests
# that need those tools, or that compare our output with /proc, are left out.
check() {
  local libraries=usr/lib/aarch64-linux-gnu
  (($# > 0)) ||
    set -- unit regress t/{020,031,050,070,071,080,081,084,085,088,122,123,125,140,150,151,201,230,310}_*.pl
  export PG_CONFIG=$system/usr/lib/postgresql/15/bin/pg_config CC=aarch64-linux-gnu-gcc
  export CXX="aarch64-linux-gnu-g++ -isystem $system/headers -idirafter $system/usr/include -L$system/$libraries"
  CXX+=" -L$system/${libraries#usr/} -idirafter $system/usr/include/aarch64-linux-gnu"
  CXX+=" -Wl,-rpath-link,$system/$libraries:$system/${libraries#usr/}"
  export GTEST_FILTER='-Process.ChildrenAreListed*:Process.IsDescribed*:Process.OwnCpuTime*'
  export EMULATOR="qemu-aarch64 -L $system" MAKEFLAGS='MEMORY_CHECKS= THREAD_CHECKS='
  BUILD_DIR=$root/build/arm64 "$root/dev" test "$@"
}
