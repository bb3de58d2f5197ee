# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port bsd", which cross-compiles for FreeBSD and macOS with zig. It uses the
# newest libraries, as Homebrew and FreeBSD's ports do. The results are never run.

targets=(x86_64-freebsd aarch64-macos)

set_up() {
  install_build_packages libgtest-dev
  set_up_zig
  # Debian's clang-tidy is too old for zig's C++ library.
  CLANG_TIDY=$(conda_clang_tidy)
  export CLANG_TIDY
  "$root/dev" port newest set_up
  make_stage
  mkdir "$stage/include"
  ln -s -t "$stage/include" "$cache"/newest/include/{boost,CLI,date,fmt,nlohmann,sqlite3.h} \
    /usr/include/{gtest,curses.h,ncurses_dll.h,unctrl.h}
}

# Runs zig's C++ compiler. Arguments: a target, then the compiler's arguments.
cross_compile() {
  "$zig" c++ -target "$1" -std=c++17 -O0 -Wall -Wextra -Werror \
    -Wno-nullability-completeness -Wno-deprecated-declarations \
    -I"$root/src" -isystem "$stage/include" -DFMT_HEADER_ONLY \
    -DPG_FASTPATHS_VERSION='""' "${@:2}"
}

# Compiles only the platform layer, and runs clang-tidy on bsd.cpp.
compile() {
  local target file flags
  [[ -n ${stage-} ]] || set_up
  for target in "${targets[@]}"; do
    for file in "$root"/src/platform/{posix*,bsd,emulated_segments}.cpp; do
      cross_compile "$target" -c "$file" -o "$stage/object.o"
    done
    # clang-tidy needs zig's include directories and macros, which zig prints for -###.
    mapfile -t flags < <(cross_compile "$target" -E -### "$root/src/platform/bsd.cpp" 2>&1 |
      grep -oP '"-(isystem|D)" "[^"]*"' | xargs -n 1)
    tidy "$root/src/platform/bsd.cpp" -w --target="$target" -nostdinc "${flags[@]}"
  done
}

# Links the platform's tests with the code that needs neither the server nor SQLite. The other code is only compiled.
build_for() {
  local folder
  # On macOS the iconv functions are in a library that zig does not have, so they are replaced with stubs.
  if [[ $1 == *macos ]]; then
    printf 'extern "C" void %s() {}\n' iconv iconv_open iconv_close
  fi >"$stage/$1.cpp"
  cross_compile "$1" -w -I/usr/src/googletest/googletest /usr/src/googletest/googletest/src/gtest{-all,_main}.cc \
    "$root"/test/platform_test.cpp "$root"/src/platform/{posix*,bsd,emulated_segments}.cpp \
    "$root"/src/board/*.cpp "$stage/$1.cpp" -o "$stage/$1"
  # As in the Makefile, the files of a folder are compiled together.
  while read -r folder; do
    printf '#include "%s"\n' "$folder"/*.cpp >"$stage/$1.cpp"
    cross_compile "$1" -isystem "$stage/server" -idirafter "$root/src/pg/shim" -c "$stage/$1.cpp" -o "$stage/$1.o"
  done < <(find "$root/src" -name '*.cpp' ! -path "$root/src/platform/*" -printf '%h\n' | sort -u)
  say "Built for $1: $(file -b "$stage/$1")"
}

# Builds for both targets against the Linux server's headers, with the Linux-only features and the optional libraries
# removed from pg_config.h.
check() {
  local target job jobs=()
  compile
  cp -r "$("$PG_CONFIG" --includedir-server)" "$stage/server"
  sed -i -E \
    '/^#define (HAVE_SYS_PRCTL_H|ENABLE_NLS|USE_OPENSSL|ENABLE_GSS|USE_ICU|USE_LIBURING|USE_SSE42_CRC32C\w*) /d' \
    "$stage/server/pg_config.h"
  for target in "${targets[@]}"; do
    build_for "$target" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job"; done
}
