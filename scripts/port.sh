#!/usr/bin/env bash
# ./dev port 19|arm64|windows|bsd [STEP]
# Each file in ports/ has the steps set_up and check; windows and bsd also have compile, which is quick.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

export WERROR=-Werror

# Makes apt use lists of its own, from this machine's mirror, for the rest of the (sub)shell.
# Arguments: a directory, an architecture, then lines such as "deb sid".
use_private_apt() {
  local directory=$1 line mirror
  # shellcheck disable=SC2016 # it is apt's variable
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || die "This needs a Debian machine whose package lists have been fetched."
  mkdir -p "$directory"/{lists/partial,cache/archives/partial,none}
  : >"$directory/status"
  for line in "${@:3}"; do
    echo "${line% *} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${line#* } main"
  done >"$directory/sources.list"
  cat >"$directory/apt.conf" <<END
Dir::Etc { SourceList "$directory/sources.list"; SourceParts "$directory/none"; };
Dir::State { Lists "$directory/lists"; status "$directory/status"; };
Dir::Cache "$directory/cache";
APT { Architecture "$2"; Architectures { "$2"; }; Sandbox::User "$(id -un)"; };
END
  export APT_CONFIG=$directory/apt.conf
  apt-get update -qq
}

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

# Arguments: a file, then the compiler's.
tidy() { "${CLANG_TIDY:-clang-tidy}" --quiet "$1" -- -std=c++17 -w -I"$root/src" "${@:2}" 2> >(grep -v ' generated\.$' >&2); }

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
