# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port musl". They build PostgreSQL 18 against musl, which is Alpine's C library,
# and test on that server. The C++ compiler is zig's clang, with libc++. There is no curses for musl here, so pg_fastps
# is built without its live screen.

server=$cache/musl/pg18
libraries=$cache/musl/libraries

build_server() {
  unpack_debian_source sid postgresql-18
  # musl-gcc does not search the directory of the kernel's headers.
  mkdir ../kernel
  ln -s -t ../kernel /usr/include/{linux,asm-generic,x86_64-linux-gnu/asm}
  ./configure -q --prefix="$server" --without-{icu,zlib,readline} CC=musl-gcc CFLAGS=-O0 \
    CPPFLAGS="-idirafter $server/kernel"
  make -s -j"$(nproc)"
  make -s install
  make -s -C contrib/pg_prewarm install
  make -s -C contrib/pg_stat_statements install
  rm -r "$server/source"
}

build_libraries() {
  # Debian's Boost is too old for this libc++.
  link_header_only_libraries "$cache/newest/include"
  build_sqlite musl-gcc ar
  printf '#!/bin/sh\nexec %q c++ -target x86_64-linux-musl -dynamic -Wno-nullability-completeness "$@"\n' "$zig" |
    install -m 755 /dev/stdin "$libraries/c++"
}

set_up() {
  install_build_packages musl-tools bison flex bzip2 xz-utils tcl
  set_up_zig
  "$root/dev" port newest set_up
  once "$server" build_server
  once "$libraries" build_libraries
}

check() {
  (($# > 0)) || set -- regress t/{010,020,030,050,070,080,110,122,150,151,156,170,176,178}_*.pl
  set_up_zig
  export PG_CONFIG=$server/bin/pg_config BUILD_DIR=$root/build/musl CC=$libraries/c++
  export CXX="$libraries/c++ -isystem $libraries/include -DFMT_HEADER_ONLY"
  export MAKEFLAGS="WITH_CURSES=no CLI_LIBS=$libraries/lib/libsqlite3.a"
  "$root/dev" test "$@"
}
