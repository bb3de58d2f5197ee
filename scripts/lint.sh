#!/usr/bin/env bash
# ./dev lint
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages clang-format clang-tidy shellcheck mypy libgtest-dev
cd "$root"

say "clang-format"
find src test bench \( -name '*.cpp' -o -name '*.h' \) -print0 | xargs -0 clang-format --dry-run --Werror

say "shellcheck"
shellcheck -x dev .ci/run scripts/*.sh

say "mypy"
/usr/bin/python3 -m mypy --strict --cache-dir=/dev/null bench

say "clang-tidy"
find src test bench -name '*.cpp' -print0 | xargs -0 -P"$(nproc)" -I{} \
  clang-tidy --quiet {} -- -std=c++17 -Wall -Wextra -Isrc -DPG_FASTPATHS_VERSION='""' \
  -isystem "$("$PG_CONFIG" --includedir-server)" -idirafter "$("$PG_CONFIG" --includedir)" -idirafter src/server/shim \
  2> >(grep -v ' generated\.$' >&2)
