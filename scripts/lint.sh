#!/usr/bin/env bash
# This script checks the layers, the version and the formatting, and runs the linters for C++, shell and Python.
# Usage: ./dev lint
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
grep -qE "^Version: +$version\$" pg_fastpaths.spec || die "Run make stamp-version."

say "Paths"
! grep -rnP 'filesystem::(absolute|exists|is_\w+)\((?!std::filesystem::u8path|$)' src ||
  die "MinGW reads a path as UTF-8 only if it is given by u8path."

say "clang-format"
find src test \( -name '*.cpp' -o -name '*.h' \) -print0 | xargs -0 clang-format --dry-run --Werror

say "shellcheck"
shellcheck -x dev .ci/run scripts/*.sh scripts/ports/*.sh completion/*

say "mypy"
/usr/bin/python3 -m mypy --strict --cache-dir=/dev/null bench scripts

# The files for other operating systems are left to ./dev port. The largest files are checked first.
#
# To save time, max-nodes limits the analyzer to a tenth of its default. Even the default does not cover every path.
# Deprecation warnings are off because a newer clang reports names inside libstdc++ 12. The compiler still reports
# deprecated names in our own code.
say "clang-tidy"
export root
export -f tidy
find src test -name '*.cpp' ! -name 'windows*' ! -name bsd.cpp -printf '%s %p\0' |
  sort -znr | cut -zd' ' -f2- |
  xargs -0 -P"$(nproc)" -I{} bash -c 'tidy "$@"' tidy {} -Wall -Wextra -Wno-deprecated-declarations \
    -DPG_FASTPATHS_VERSION='""' -Xclang -analyzer-config -Xclang max-nodes=20000,report-in-main-source-file=true \
    -isystem "$("$PG_CONFIG" --includedir-server)" -idirafter "$("$PG_CONFIG" --includedir)" -idirafter src/pg/shim
