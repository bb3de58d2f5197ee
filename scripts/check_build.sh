#!/bin/sh
# Stops the build if something is missing, and names what to install. Arguments: the flags for src/server.
set -u
missing=
SYSTEM=${SYSTEM:-Linux}

need() {
  echo "  $1: install $2" >&2
  missing=yes
}

# shellcheck disable=SC2086 # CXX may be several words
compile() { $CXX -x c++ "$@"; }

if ! echo 'int main() {}' | compile -std=c++17 -fsyntax-only - 2>/dev/null; then
  echo "pg_fastpaths needs a C++17 compiler, and \"$CXX\" is none: install g++, and pass CC=gcc CXX=g++ to make." >&2
  exit 1
fi

while read -r header package; do
  [ "$SYSTEM:$header" != Windows:curses.h ] || continue
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" | compile "$@" -E - >/dev/null 2>&1 ||
    need "$header is missing" "$package"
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
[ -r "${DYGRAPHS-}" ] || need "${DYGRAPHS:-dygraph.min.js} is missing" "libjs-dygraphs, or set DYGRAPHS"

# The server's headers include those of the libraries that it was built with.
while read -r option header package; do
  printf '#include "pg_config.h"\n#if defined(%s) && !__has_include(<%s>)\n#error lacking\n#endif\n' "$option" "$header" |
    compile "$@" -E - 2>&1 >/dev/null | grep -q lacking && need "$header is missing" "$package"
done <<END
ENABLE_GSS gssapi/gssapi.h libkrb5-dev
USE_OPENSSL openssl/ssl.h libssl-dev
END

for library in fmt:libfmt-dev ncursesw:libncurses-dev sqlite3:libsqlite3-dev; do
  [ "$SYSTEM" = Linux ] || break
  echo 'int main() {}' | compile - "-l${library%:*}" -o /dev/null 2>/dev/null || need "lib${library%:*} is missing" "${library#*:}"
done

[ -z "$missing" ] || { echo "pg_fastpaths cannot be built without these; the names are Debian's." >&2 && exit 1; }
