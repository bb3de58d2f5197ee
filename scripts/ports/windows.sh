# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port windows". They build PostgreSQL 18 for Windows with MinGW, from Debian's
# source package, and test the extension on that server under Wine.

server=$cache/windows/pg18
libraries=$cache/windows/libraries
host=x86_64-w64-mingw32

build_server() {
  unpack_debian_source sid postgresql-18
  # The server cannot open any file unless it finds NtFlushBuffersFileEx, which Wine 8 lacks. Substituting another
  # function is harmless here, because only fdatasync calls it.
  sed -i 's/{"NtFlushBuffersFileEx",/{"NtFlushBuffersFile",/' src/port/win32ntdll.c
  ./configure -q --host=$host --prefix="$server" --without-{icu,zlib,readline} CFLAGS=-O0 ZIC=/usr/sbin/zic
  make -s -j"$(nproc)"
  make -s install
  cp /usr/$host/lib/libwinpthread-1.dll "$server/bin"
  rm -r "$server/source"
}

# Debian does not package SQLite for MinGW.
build_libraries() {
  link_header_only_libraries /usr/include
  build_sqlite $host-gcc $host-ar
}

set_up() {
  install_build_packages wine wine64 g++-mingw-w64-x86-64-posix mingw-w64-tools bison flex bzip2 \
    xz-utils tcl zip libipc-run-perl
  once "$server" build_server
  once "$libraries" build_libraries
}

# Compiles only the Windows-specific files, and runs clang-tidy on them.
compile() {
  local file runtime
  install_packages g++-mingw-w64-x86-64-posix libboost-dev
  runtime=$($host-g++-posix -print-file-name=include/c++)
  make_stage
  mkdir "$stage/include"
  ln -s /usr/include/boost "$stage/include"
  for file in "$root"/src/platform/{emulated_segments,windows*}.cpp "$root/test/windows_rights.cpp"; do
    tidy "$file" -w --target=$host -isystem "$stage/include" -isystem "$runtime" -isystem "$runtime/$host" \
      -idirafter /usr/$host/include
    $host-g++-posix -std=c++17 -Wall -Wextra -Werror -I"$root/src" -isystem "$stage/include" -c "$file" -o /dev/null
  done
}

# Runs the tests under Wine. They compare the lock counts with those of PostgreSQL 18 on Linux. Set TESTED_SERVER to
# test another Windows build of 18, such as one built by MSVC.
check() {
  local tested=${TESTED_SERVER:-$server} suffix
  PG_CONFIG=$(conda_server 18)
  export PG_CONFIG
  install_build_packages
  stage_extension
  say "Building for Windows"
  run_make dist-windows WINDOWS_SERVER="$server" WINDOWS_LIBRARIES="$libraries"
  cp -r "$tested" windows
  unzip -q "$build"/pg_fastpaths-*-pg18-windows-x64.zip -d zip
  [[ ! -d windows/lib/postgresql ]] || suffix=/postgresql
  cp zip/bin/* windows/bin
  cp zip/lib/* "windows/lib${suffix-}"
  cp -r zip/share/* "windows/share${suffix-}"
  $host-g++-posix -std=c++17 -Wall -Wextra -Werror -static -I"$root/src" "$root/test/windows_rights.cpp" \
    "$root"/src/platform/{emulated_segments,windows,windows_memory,windows_security}.cpp -lntdll \
    -o windows/bin/rights.exe
  copy_to_work t test sql expected
  say "Testing under Wine"
  as_server_user env TESTDIR="$work" PATH="$PATH:/usr/lib/wine" \
    prove -I "$(find_tap_modules)" --timer -v t/ports/windows.pl
}
