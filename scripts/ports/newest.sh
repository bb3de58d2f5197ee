# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port newest", which builds with the newest g++ and libraries that conda-forge
# has. To get later versions, remove the directory $libraries.

libraries=$cache/newest

set_up() {
  from_conda newest g++ gxx fmt cli11 sqlite ncurses nlohmann_json libboost-headers howardhinnant_date gtest >/dev/null
}

check() { test_with_libraries "$libraries" "$libraries/bin/gcc" "$libraries/bin/g++" "$@"; }
