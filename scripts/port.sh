#!/usr/bin/env bash
# This script sets up another platform, builds for it and runs its tests. Each file in ports/ defines the steps set_up
# and check, which are both run by default. The windows and bsd ports also have a quick step, compile.
# Usage: ./dev port NAME [STEP [ARGUMENT...]]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

export WERROR=-Werror

# Unpacks packages, and the libraries that they need, into a directory. Call use_private_apt first.
# Arguments: the directory, then the packages.
unpack_with_libraries() {
  local directory=$1 libraries package link
  mapfile -t libraries < <(apt-cache depends --important --recurse "${@:2}" | grep -E '^(lib|zlib)' |
    grep -vE -- '-perl$|^lib(c6-dev|perl|llvm|clang|python|pq5|pq-dev|z3)' | sort -u)
  mkdir -p "$directory/debs"
  (cd "$directory/debs" && apt-get download -qq "${@:2}" "${libraries[@]}")
  for package in "$directory"/debs/*.deb; do dpkg-deb -x "$package" "$directory"; done
  rm -r "$directory/debs"
  # Absolute symbolic links have to point into the directory, not at this machine's own files.
  find "$directory" -type l -lname '/*' | while read -r link; do
    ln -sfn "$directory$(readlink "$link")" "$link"
  done
}

# Packages of a newer Debian may need a newer C library than this machine has. This patches the server's programs to use
# the C library that is unpacked with them. Arguments: the directory, then the server's major version.
use_unpacked_c_library() {
  local program library_directory=$1/usr/lib/x86_64-linux-gnu
  for program in "$1/usr/lib/postgresql/$2"/{bin/*,lib/pgxs/src/test/regress/pg_regress}; do
    [[ $(head -c 2 "$program") != "#!" ]] || continue
    patchelf --set-interpreter "$library_directory/ld-linux-x86-64.so.2" "$program"
    patchelf --force-rpath --set-rpath "$library_directory" "$program"
  done
  "$1/usr/lib/postgresql/$2/bin/postgres" --version
}

# Unpacks the original sources of a Debian package into the new directory "source", and changes to that directory.
# Arguments: a Debian release, then the source package.
unpack_debian_source() {
  use_private_apt "$PWD/source/apt" amd64 "deb-src $1"
  cd source
  apt-get source -qq --download-only "$2"
  tar xf "$2"_*.orig.tar.* --strip-components=1
}

# Makes the directory "include", with links to the headers of the libraries that need no binary.
# Argument: the directory that has those headers.
link_header_only_libraries() {
  mkdir include
  ln -s -t include "$1"/{boost,CLI,date,fmt,nlohmann}
}

# Builds lib/libsqlite3.a, and puts its header into "include". Arguments: the C compiler, then the archiver.
build_sqlite() (
  mkdir lib
  unpack_debian_source bookworm sqlite3
  ./configure -q >/dev/null
  make -s sqlite3.c >/dev/null
  "$1" -O1 -w -DSQLITE_OMIT_LOAD_EXTENSION -c sqlite3.c
  "$2" rcs ../lib/libsqlite3.a sqlite3.o
  cp sqlite3.h ../include
  cd ..
  rm -r source
)

# Sets $zig, which is a cross-compiler for many systems.
set_up_zig() {
  # shellcheck disable=SC2034 # the files in ports/ use it
  zig=$(from_conda zig zig zig=0.15.2)
  export ZIG_GLOBAL_CACHE_DIR=$cache/zig/cache ZIG_LOCAL_CACHE_DIR=$cache/zig/cache
}

# Runs ./dev test with the libraries of a conda prefix in front of the system's.
# Arguments: the prefix, the C compiler, the C++ compiler, then the arguments of ./dev test.
test_with_libraries() {
  CPLUS_INCLUDE_PATH=$1/include LIBRARY_PATH=$1/lib LD_RUN_PATH=$1/lib BUILD_DIR=$root/build/${1##*/} CC=$2 CXX=$3 \
    "$root/dev" test "${@:4}"
}

# Runs a function that fills a directory of the cache, unless an earlier run has completed it.
# Arguments: the directory, then the function, which is run inside that directory.
once() {
  [[ ! -e $1/.done ]] || return 0
  say "Setting up $1"
  rm -rf "$1"
  mkdir -p "$1"
  (
    cd "$1"
    "${@:2}"
  )
  touch "$1/.done"
}

[[ -f $root/scripts/ports/${1-}.sh ]] || die "Name a port; ./dev --help lists them."
umask 022
# shellcheck source=/dev/null
source "$root/scripts/ports/$1.sh"
if (($# > 1)); then
  "${@:2}"
else
  set_up
  check
fi
