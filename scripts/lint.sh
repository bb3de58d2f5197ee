#!/usr/bin/env bash
# ./dev lint
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages clang-format clang-tidy shellcheck mypy python3-typeshed libgtest-dev relacy-dev
cd "$root"

say "Layers"
/usr/bin/python3 -B -m doctest scripts/layers.py
/usr/bin/python3 -B scripts/layers.py

say "The version"
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" pg_fastpaths.control)
[[ $(grep -cF "\"version\": \"$version\"" META.json) == 2 && $(head -n 1 debian/changelog) == *"($version)"* ]] ||
  die "Run make stamp-version."

say "Paths"
! grep -rnP 'filesystem::(absolute|exists|is_\w+)\((?!std::filesystem::u8path|$)' src ||
  die "MinGW reads a path as UTF-8 only if it is given by u8path."

say "clang-format"
find src test bench \( -name '*.cpp' -o -name '*.h' \) -print0 | xargs -0 clang-format --dry-run --Werror

say "shellcheck"
shellcheck -x dev .ci/run scripts/*.sh scripts/ports/*.sh completion/*

say "mypy"
/usr/bin/python3 -m mypy --strict --cache-dir=/dev/null bench scripts

# The analyzer follows a tenth of the paths that it would by default, which it never gets to the end of either.
# libstdc++ 12 uses names of its own that a newer clang reports as deprecated; the compiler checks ours.
say "clang-tidy"
# ./dev port does the files of other systems.
export root && export -f tidy
find src test bench -name '*.cpp' ! -name 'windows*' ! -name bsd.cpp -printf '%s %p\0' | sort -znr | cut -zd' ' -f2- |
  xargs -0 -P"$(nproc)" -I{} bash -c 'tidy "$@"' tidy {} -Wall -Wextra -Wno-deprecated-declarations \
    -DPG_FASTPATHS_VERSION='""' -Xclang -analyzer-config -Xclang max-nodes=20000,report-in-main-source-file=true \
    -isystem "$("$PG_CONFIG" --includedir-server)" -idirafter "$("$PG_CONFIG" --includedir)" -idirafter src/pg/shim
