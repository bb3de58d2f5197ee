#!/bin/sh
# This script stops the build if a compiler, header or library is missing, and names the package to install.
# Its arguments are the compiler flags for the code that runs inside the server.
set -u
missing=
SYSTEM=${SYSTEM:-Linux}

# Arguments: the problem, then the package that solves it.
report_missing() {
  echo "  $1: install $2" >&2
  missing=yes
}

# shellcheck disable=SC2086 # CXX may be several words
compile() { $CXX -x c++ "$@"; }

if ! echo 'int main() {}' | compile -std=c++17 -fsyntax-only - 2>/dev/null; then
  echo "pg_fastpaths needs a C++17 compiler, and \"$CXX\" is not one: install g++, and pass CC=gcc CXX=g++ to make." >&2
  exit 1
fi

while read -r header package; do
  [ "$SYSTEM:$header" != Windows:curses.h ] || continue
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" | compile "$@" -E - >/dev/null 2>&1 ||
    report_missing "$header is missing" "$package"
done <<END
postgres.h the server's postgresql-server-dev package
boost/lockfree/spsc_queue.hpp libboost-dev
CLI/App.hpp libcli11-dev
fmt/core.h libfmt-dev
nlohmann/json.hpp nlohmann-json3-dev
curses.h libncurses-dev
sqlite3.h libsqlite3-dev
date/date.h libhowardhinnant-date-dev
END


# The server's headers include the headers of the optional libraries that the server was built with.
while read -r option header package; do
  printf '#include "pg_config.h"\n#if defined(%s) && !__has_include(<%s>)\n#error lacking\n#endif\n' \
    "$option" "$header" | compile "$@" -E - 2>&1 >/dev/null | grep -q lacking &&
    report_missing "$header is missing" "$package"
done <<END
ENABLE_GSS gssapi/gssapi.h libkrb5-dev
USE_OPENSSL openssl/ssl.h libssl-dev
END

# Each item has the form LIBRARY:PACKAGE.
for library in fmt:libfmt-dev ncursesw:libncurses-dev sqlite3:libsqlite3-dev; do
  [ "$SYSTEM" = Linux ] || break
  echo 'int main() {}' | compile - "-l${library%:*}" -o /dev/null 2>/dev/null ||
    report_missing "lib${library%:*} is missing" "${library#*:}"
done

if [ -n "$missing" ]; then
  echo "pg_fastpaths cannot be built without these. The package names are Debian's." >&2
  exit 1
fi
