#!/usr/bin/env bash
# This script sets up another platform, builds for it and runs its tests. Each file in ports/ defines the steps set_up
# and check, which are both run by default. The windows and bsd ports also have a quick step, compile.
# Usage: ./dev port 19|arm64|windows|bsd [STEP]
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

[[ -f $root/scripts/ports/${1-}.sh ]] || die "Name a port: 19, arm64, windows or bsd."
umask 022
# shellcheck source=/dev/null
source "$root/scripts/ports/$1.sh"
if (($# > 1)); then
  "${@:2}"
else
  set_up
  check
fi
