# shellcheck shell=bash disable=SC2154
# FreeBSD and macOS, which zig can compile and link for, but nothing here can run.

targets=(x86_64-freebsd aarch64-macos)

set_up() {
  install_build_packages libgtest-dev
  zig=$(from_conda zig zig zig=0.15.2)
  export ZIG_GLOBAL_CACHE_DIR=$cache/zig/cache ZIG_LOCAL_CACHE_DIR=$cache/zig/cache
  make_stage
  mkdir "$stage/include"
  ln -s -t "$stage/include" /usr/include/{boost,CLI,date,fmt,gtest,nlohmann,sqlite3.h,curses.h,ncurses_dll.h,unctrl.h}
}

# Arguments: a target, then those of the compiler.
cross() {
  "$zig" c++ -target "$1" -std=c++17 -O0 -Wall -Wextra -Werror -Wno-nullability-completeness -Wno-deprecated-declarations \
    -I"$root/src" -isystem "$stage/include" -DFMT_HEADER_ONLY -DBOOST_NO_CXX98_FUNCTION_BASE \
    -DPG_FASTPATHS_VERSION='""' "${@:2}"
}

compile() {
  local target file flags
  set_up
  for target in "${targets[@]}"; do
    for file in "$root"/src/platform/{posix*,bsd,labels}.cpp; do cross "$target" -c "$file" -o "$stage/object.o"; done
    # zig tells where its headers are, and what it defines for them.
    mapfile -t flags < <(cross "$target" -E -### "$root/src/platform/bsd.cpp" 2>&1 | grep -oP '"-(isystem|D)" "[^"]*"' | xargs -n 1)
    tidy "$root/src/platform/bsd.cpp" -w --target="$target" -nostdinc "${flags[@]}"
  done
}

# Links what does not need the server or SQLite, with the platform's tests, and compiles the rest.
build_for() {
  local file
  # On macOS these three are in a library that zig does not have.
  if [[ $1 == *macos ]]; then printf 'extern "C" void %s() {}\n' iconv iconv_open iconv_close; fi >"$stage/$1.cpp"
  cross "$1" -w -I/usr/src/googletest/googletest /usr/src/googletest/googletest/src/gtest{-all,_main}.cc \
    "$root"/test/platform_test.cpp "$root"/src/platform/{posix*,bsd,labels}.cpp "$root"/src/{board,titles,sessions,blocking,history,locks,advice}/*.cpp \
    "$stage/$1.cpp" -o "$stage/$1"
  for file in "$root"/src/{platform/{posix*,bsd,labels},{cli,extension}/{*,*/*},{pg,*/server}/*}.cpp; do
    cross "$1" -isystem "$stage/server" -idirafter "$root/src/pg/shim" -c "$file" -o "$stage/$1.o"
  done
  say "Built for $1: $(file -b "$stage/$1")"
}

# The server's headers are Linux's, less what only that has, and the libraries that the server was built with.
check() {
  local target job jobs=()
  cp -r "$("$PG_CONFIG" --includedir-server)" "$stage/server"
  sed -i -E '/^#define (HAVE_SYS_PRCTL_H|ENABLE_NLS|USE_OPENSSL|ENABLE_GSS|USE_ICU|USE_LIBURING|USE_SSE42_CRC32C\w*) /d' "$stage/server/pg_config.h"
  for target in "${targets[@]}"; do
    build_for "$target" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job"; done
}
