#!/usr/bin/env bash
# ./dev bench [PART...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_build_packages valgrind python3
stage_extension
copy_to_work bench test
as_server_user /usr/bin/python3 -B bench/run.py "$@"
