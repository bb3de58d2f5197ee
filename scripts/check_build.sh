#!/bin/sh
# This script stops the build if a compiler, header or library is missing or too old, and names the package to install.
# Arguments: "extension" or "pg_fastps", then the compiler flags for that part.
set -u
part=$1
shift
has_failed=
WITH_CURSES=${WITH_CURSES:-yes}

# Arguments: the problem, then what solves it.
report() {
  echo "  $1: install $2" >&2
  has_failed=yes
}

# shellcheck disable=SC2086 # CXX may be several words
compile() { $CXX -x c++ "$@"; }

# Succeeds if the preprocessor accepts the lines on standard input. Its arguments are the compiler flags.
preprocess() { compile "$@" -E - >/dev/null 2>&1; }

if ! preprocess -std=c++17 <<END; then
#if defined(__clang__) ? __clang_major__ < 14 : __GNUC__ < 11
#error
#endif
END
  echo "pg_fastpaths needs g++ 11, clang 14 or a later one, and \"$CXX\" is none of them." >&2
  echo "Install g++, and pass CC=gcc CXX=g++ to make." >&2
  exit 1
fi

# Each line has the part that needs a library, its header, its package, its name, its least version, and a condition
# that is true for an older version.
while IFS='|' read -r needed_by header package name least_version is_too_old; do
  [ "$needed_by" = both ] || [ "$needed_by" = "$part" ] || continue
  [ "$WITH_CURSES:$header" != no:curses.h ] || continue
  if ! printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" | preprocess "$@"; then
    report "$header is missing" "$package"
  elif [ -n "$is_too_old" ] &&
    printf '#include <%s>\n#if %s\n#error too old\n#endif\n' "$header" "$is_too_old" |
    compile "$@" -E - 2>&1 >/dev/null | grep -q 'too old'; then
    report "$name is too old" "$name $least_version or later"
  fi
done <<END
extension|postgres.h|the server's postgresql-server-dev package
both|boost/version.hpp|libboost-dev|Boost|1.74|BOOST_VERSION < 107400
pg_fastps|CLI/Version.hpp|libcli11-dev|CLI11|2.1|CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR < 201
pg_fastps|fmt/format.h|libfmt-dev|fmt|8|FMT_VERSION < 80000
pg_fastps|nlohmann/json.hpp|nlohmann-json3-dev|nlohmann-json|3.10|NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR < 310
pg_fastps|sqlite3.h|libsqlite3-dev|SQLite|3.34|SQLITE_VERSION_NUMBER < 3034000
pg_fastps|curses.h|libncurses-dev
pg_fastps|date/date.h|libhowardhinnant-date-dev
END

if [ "$part" = extension ]; then
  # The server's headers include the headers of the optional libraries that the server was built with.
  while read -r option header package; do
    printf '#include "pg_config.h"\n#if defined(%s) && !__has_include(<%s>)\n#error lacking\n#endif\n' \
      "$option" "$header" | compile "$@" -E - 2>&1 >/dev/null | grep -q lacking &&
      report "$header is missing" "$package"
  done <<END
ENABLE_GSS gssapi/gssapi.h libkrb5-dev
USE_OPENSSL openssl/ssl.h libssl-dev
END
fi

if [ -n "$has_failed" ]; then
  echo "The build cannot go on without these. The package names are Debian's." >&2
  [ "$part" = extension ] || echo "To build the extension without pg_fastps, pass WITH_PG_FASTPS=no to make." >&2
  exit 1
fi
