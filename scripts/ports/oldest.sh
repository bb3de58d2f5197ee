# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port oldest", which builds with the oldest compiler and libraries that we
# support: those of RHEL 9 and Ubuntu 22.04. Debian 12 itself has their Boost and CLI11.

libraries=$cache/oldest

set_up() {
  install_packages g++-11
  from_conda oldest sqlite3 fmt=8.0.1 sqlite=3.34.0 nlohmann_json=3.10.5 howardhinnant_date=3.0.1 >/dev/null
}

check() { test_with_libraries "$libraries" gcc-11 g++-11 "$@"; }
