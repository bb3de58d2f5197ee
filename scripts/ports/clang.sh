# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port clang", which builds with Debian's clang and the system's libraries.

set_up() { install_packages clang libclang-rt-dev; }

check() { BUILD_DIR=$root/build/clang CC=clang CXX=clang++ "$root/dev" test "$@"; }
