# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port newest", which builds with the newest g++ and libraries that conda-forge
# has. To get later versions, remove the directory $libraries.

libraries=$cache/newest

set_up() {
  from_conda newest g++ gxx fmt cli11 sqlite ncurses nlohmann_json libboost-headers howardhinnant_date gtest >/dev/null
}

# This compiler does not search /usr/include, where the headers of Debian's server expect to find other libraries. So
# the default server is conda-forge's too.
check() {
  PG_CONFIG=${PG_CONFIG:-$(conda_server 18)}
  export PG_CONFIG
  test_with_libraries "$libraries" "$libraries/bin/gcc" "$libraries/bin/g++" "$@"
}
