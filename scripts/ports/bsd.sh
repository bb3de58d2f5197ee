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

# Links what does not need the server or SQLite, with the platform's tests, and compiles the rest of pg_fastps.
check() {
  local target file
  for target in "${targets[@]}"; do
    say "Building for $target"
    # On macOS these three are in a library that zig does not have.
    printf 'extern "C" void %s() {}\n' iconv iconv_open iconv_close >"$stage/iconv.cpp"
    [[ $target == *macos ]] || : >"$stage/iconv.cpp"
    cross "$target" -w -I/usr/src/googletest/googletest /usr/src/googletest/googletest/src/gtest{-all,_main}.cc \
      "$root"/test/platform_test.cpp "$root"/src/platform/{posix*,bsd,labels}.cpp "$root"/src/{board,model}/*.cpp \
      "$stage/iconv.cpp" -o "$stage/$target"
    file -b "$stage/$target"
    for file in "$root"/src/{platform/{posix*,bsd,labels},cli/*,cli/*/*}.cpp; do
      cross "$target" -c "$file" -o "$stage/object.o"
    done
  done
}
