#!/usr/bin/env bash
# ./dev port 19|arm64|windows|bsd [STEP]
# Each file in ports/ has the steps set_up and check; windows and bsd also have compile, which is quick.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

export WERROR=-Werror

# With a private apt: unpacks packages, and the libraries that they need, into a directory.
unpack_with_libraries() {
  local into=$1 libraries package link
  mapfile -t libraries < <(apt-cache depends --important --recurse "${@:2}" | grep -E '^(lib|zlib)' |
    grep -vE -- '-perl$|^lib(c6-dev|perl|llvm|clang|python|pq5|pq-dev|z3)' | sort -u)
  mkdir -p "$into/debs"
  (cd "$into/debs" && apt-get download -qq "${@:2}" "${libraries[@]}")
  for package in "$into"/debs/*.deb; do dpkg-deb -x "$package" "$into"; done
  rm -r "$into/debs"
  find "$into" -type l -lname '/*' | while read -r link; do ln -sfn "$into$(readlink "$link")" "$link"; done
}

# Runs a function that fills a directory of the cache, unless it has done so before.
once() {
  [[ ! -e $1/.done ]] || return 0
  say "Setting up $1"
  rm -rf "$1" && mkdir -p "$1"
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
