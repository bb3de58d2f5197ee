#!/usr/bin/env bash
# This script sets up another platform, builds for it and runs its tests. Each file in ports/ defines the steps set_up
# and check, which are both run by default. The windows and bsd ports also have a quick step, compile.
# Usage: ./dev port 19|timescaledb|arm64|windows|bsd [STEP]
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

[[ -f $root/scripts/ports/${1-}.sh ]] || die "Name a port: 19, timescaledb, arm64, windows or bsd."
umask 022
# shellcheck source=/dev/null
source "$root/scripts/ports/$1.sh"
if (($# > 1)); then
  "${@:2}"
else
  set_up
  check
fi
