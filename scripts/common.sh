# shellcheck shell=bash
# This file has the functions that the scripts share. They install packages, build the extension, make a private copy of
# the server, and run throwaway clusters with that copy.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Prints a heading.
say() { printf '\n== %s\n' "$*"; }

die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# ---- Packages ----

# Installs those of the given Debian packages that are missing. It does nothing on a system without dpkg.
install_packages() {
  local package missing=() sudo=()
  command -v dpkg-query >/dev/null || return 0
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing Debian packages: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "Ask an administrator to run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  "${sudo[@]}" apt-get update -qq || echo "Some package lists could not be refreshed; trying with the existing lists."
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

download_packages() (cd "$unpacked" && apt-get download -qq "$@" 2>/dev/null)

# Unpacks Debian packages without installing them, and sets $unpacked to their directory.
# It returns 1 if they cannot be downloaded.
unpack_packages() {
  local package
  unpacked=$build/packages/$1
  [[ ! -d $unpacked/usr ]] || return 0
  say "Unpacking Debian packages into $unpacked: $*"
  mkdir -p "$unpacked"
  # If the first download fails, refresh the package lists and try once more.
  if ! download_packages "$@" && ((EUID == 0)); then
    apt-get update -qq || true
  fi
  if ! compgen -G "$unpacked/*.deb" >/dev/null && ! download_packages "$@"; then
    echo "The packages could not be downloaded, so the steps that need them are skipped."
    return 1
  fi
  for package in "$unpacked"/*.deb; do dpkg-deb -x "$package" "$unpacked"; done
}

# Prints the address of this machine's Debian mirror.
debian_mirror() {
  local mirror
  # shellcheck disable=SC2016 # apt expands this variable, not the shell
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || die "This needs a Debian machine whose package lists have been fetched."
  echo "$mirror"
}

# Makes apt use private package lists, fetched from this machine's mirror, for the rest of the (sub)shell.
# Arguments: a directory, an architecture, then lines such as "deb sid".
use_private_apt() {
  local directory=$1 line mirror
  mirror=$(debian_mirror)
  mkdir -p "$directory"/{lists/partial,cache/archives/partial,none}
  : >"$directory/status"
  for line in "${@:3}"; do
    echo "${line% *} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${line#* } main"
  done >"$directory/sources.list"
  cat >"$directory/apt.conf" <<END
Dir::Etc { SourceList "$directory/sources.list"; SourceParts "$directory/none"; };
Dir::State { Lists "$directory/lists"; status "$directory/status"; };
Dir::Cache "$directory/cache";
APT { Architecture "$2"; Architectures { "$2"; }; Sandbox::User "$(id -un)"; };
END
  export APT_CONFIG=$directory/apt.conf
  apt-get update -qq
}

# $cache holds the servers and programs that are set up once, outside the checkout. The server's user must be able to
# read it. SERVERS overrides its location.
if ((EUID == 0)); then
  cache=/opt/pg_fastpaths
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/pg_fastpaths
fi
cache=${SERVERS:-$cache}

# Prints the path of a program from conda-forge, after installing it in the cache if necessary.
# Arguments: a name for the conda prefix, the program, then the packages.
from_conda() {
  local prefix=$cache/$1
  [[ -x $prefix/bin/$2 ]] || micromamba create -q -y -p "$prefix" -c conda-forge "${@:3}" >&2
  echo "$prefix/bin/$2"
}

# Prints the path of pg_config for conda-forge's build of a major version of PostgreSQL.
conda_server() { from_conda "pg$1" pg_config "postgresql=$1"; }

# Prints the path of conda-forge's clang-tidy.
conda_clang_tidy() { from_conda tidy clang-tidy clang-tools=22 clang-22; }

# Succeeds if the given pg_config belongs to an installation that has a server and its headers.
has_server() {
  command -v "$1" >/dev/null && [[ -x $("$1" --bindir)/initdb && -f $("$1" --includedir-server)/postgres.h ]]
}

# Sets PG_CONFIG, and installs the build dependencies and the given packages.
install_build_packages() {
  install_packages g++ make libboost-dev libcli11-dev libfmt-dev nlohmann-json3-dev libncurses-dev libkrb5-dev \
    libssl-dev libsqlite3-dev libhowardhinnant-date-dev "$@"
  if [[ -z ${PG_CONFIG-} ]]; then
    PG_CONFIG=pg_config
    has_server pg_config 2>/dev/null || install_packages postgresql postgresql-server-dev-all
  fi
  has_server "$PG_CONFIG" || die "$PG_CONFIG does not name a PostgreSQL installation with a server and its headers."
  PG_CONFIG=$("$PG_CONFIG" --bindir)/pg_config
}

# Runs clang-tidy from the top of the checkout, because .clang-tidy matches our headers by their relative paths.
# Arguments: a file, then compiler flags.
tidy() (
  cd "$root" &&
    "${CLANG_TIDY:-clang-tidy}" --quiet "$1" -- -std=c++17 -Isrc "${@:2}" 2> >(grep -v ' generated\.$' >&2)
)

# ---- The build, and the private copy ----

# Runs a command as the current user or, since the server refuses to run as root, as "nobody".
as_server_user() {
  if ((EUID == 0)); then
    setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups env HOME="$work" USER=nobody LOGNAME=nobody "$@"
  else
    "$@"
  fi
}

# Stops every cluster under $work, and removes $stage.
clean_up() {
  local pid_file
  while read -r pid_file; do
    as_server_user pg_ctl stop -s -m immediate -D "${pid_file%/*}" 2>/dev/null || true
  done < <(find "$work" -name postmaster.pid 2>/dev/null)
  cd / && rm -rf "$stage"
}

# Creates the temporary directory $stage, which is removed at exit, and $work inside it, where the server's user may
# write. It also sets $build, which falls back to a directory in $stage if the usual one is not writable.
make_stage() {
  stage=$(mktemp -d -t pg_fastpaths.XXXXXX)
  work=$stage/work
  trap clean_up EXIT
  chmod 755 "$stage"
  umask 022
  mkdir "$work"
  ((EUID != 0)) || chown nobody: "$work"
  build=${BUILD_DIR:-$root/build/dev}
  mkdir -p "$build" 2>/dev/null && [[ -w $build ]] || build=$stage/build
  mkdir -p "$build"
}

# Runs make in $build, on symbolic links to the sources. The links are needed because make cannot handle a space in the
# checkout's path, and because it would reuse the files that a plain "make" has left at the top of the checkout.
run_make() {
  mkdir -p "$build/source"
  ln -sf -t "$build/source" "$root"/{Makefile,windows.mk,LICENSE,README.md,docs,pg_fastpaths.control} \
    "$root"/{src,sql,expected,test,bench,scripts}
  make -s -C "$build" -f source/Makefile -j"$(nproc)" CC="${CC:-gcc}" CXX="${CXX:-g++}" PG_CONFIG="$PG_CONFIG" "$@"
}

# Makes the copied server use the files in $stage. A server normally finds its files relative to its own executable, but
# conda writes absolute paths into the executables. Conda pads those paths with zeros, which leaves room to prefix them.
rewrite_prefix() {
  local option programs=("$stage$("$PG_CONFIG" --bindir)"/{postgres,pg_config})
  for option in pkglibdir sharedir; do
    [[ $(pg_config "--$option") == "$stage"* ]] || OLD=$("$PG_CONFIG" "--$option") NEW=$stage perl -0777 -i -pe \
      'my $room = length $ENV{NEW}; s/\0(\Q$ENV{OLD}\E\0)\0{$room}/\0$ENV{NEW}$1/g' "${programs[@]}"
    [[ $(pg_config "--$option") == "$stage"* ]] || die "This server does not work when it is copied."
  done
}

# Copies the server into $stage, and puts it first on the PATH.
copy_server() {
  local option directory link
  for option in bindir pkglibdir sharedir; do
    directory=$("$PG_CONFIG" "--$option")
    mkdir -p "$stage$directory"
    cp -a --no-preserve=ownership "$directory/." "$stage$directory"
  done
  # A relative link to a file outside those directories leads nowhere in the copy. The official postgres image has one.
  while IFS= read -r -d '' link; do
    [[ ! -e ${link#"$stage"} ]] || ln -sfn "$(readlink -f "${link#"$stage"}")" "$link"
  done < <(find "$stage" -xtype l -print0)
  PATH=$stage$("$PG_CONFIG" --bindir):$PATH
  rewrite_prefix
  for option in includedir includedir-server; do
    directory=$(pg_config "--$option")
    [[ -e $directory ]] || { mkdir -p "${directory%/*}" && ln -s "$("$PG_CONFIG" "--$option")" "$directory"; }
  done
  pgxs_source=$(dirname "$("$PG_CONFIG" --pgxs)")/..
  export PG_REGRESS=$stage$pgxs_source/test/regress/pg_regress
  unset PGDATA PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGSERVICE PGOPTIONS
  export PSQLRC=/dev/null LC_ALL=C.UTF-8
  cd "$work" || exit
}

# Wraps postgres in a script that preloads AddressSanitizer's runtime, which must be loaded before a sanitized library.
preload_sanitizer() {
  local bindir
  bindir=$stage$("$PG_CONFIG" --bindir)
  mkdir "$bindir.real"
  mv "$bindir/postgres" "$bindir.real"
  cat >"$bindir/postgres" <<END
#!/bin/bash
LD_PRELOAD=$("${CC:-gcc}" -print-file-name=libasan.so) exec -a "\$0" "$bindir.real/postgres" "\$@"
END
  chmod +x "$bindir/postgres"
  # By default the sanitizer holds back 256 MB of freed memory, for which the advice would report an ordinary backend.
  export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:detect_stack_use_after_return=0:quarantine_size_mb=16
}

# Wraps pg_fastps in a script that runs it under $EMULATOR.
emulate_pg_fastps() {
  local tool
  tool=$(command -v pg_fastps)
  mv "$tool" "$tool.real"
  printf '#!/bin/sh\nexec %s %q "$@"\n' "$EMULATOR" "$tool.real" >"$tool"
  chmod +x "$tool"
}

# Builds the extension, and installs it into a private copy of the server.
stage_extension() {
  make_stage
  say "Building for $("$PG_CONFIG" --version)"
  copy_server
  run_make install DESTDIR="$stage"
  [[ -z ${SANITIZE-} ]] || preload_sanitizer
  [[ -z ${EMULATOR-} ]] || emulate_pg_fastps
}

# Adds Debian's package of another extension to the private copy. It does nothing unless the server is Debian's.
add_extension() {
  [[ $("$PG_CONFIG" --bindir) =~ ^/usr/lib/postgresql/([0-9]+)/ ]] || return 0
  unpack_packages "postgresql-${BASH_REMATCH[1]}-$1" || return 0
  cp -r "$unpacked/usr" "$stage"
}

# Prints the directory of PostgreSQL's Perl test modules. Not every installation has them, so this falls back to
# Debian's modules, which work with any server on the PATH.
find_tap_modules() {
  local directory
  for directory in "$pgxs_source/test/perl" /usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
    if [[ -f $directory/PostgreSQL/Test/Cluster.pm ]]; then
      echo "$directory"
      return
    fi
  done
  return 1
}

# Copies parts of the checkout to $work, because the server's user may not be able to read the checkout itself.
copy_to_work() {
  (cd "$root" && cp -r --no-preserve=mode "$@" "$work")
  ((EUID != 0)) || chown -R nobody: "$work"
}

# ---- Clusters ----

# Makes a cluster that listens only on a Unix socket in its data directory, and points the PG* variables at it.
# Arguments: its name, then lines for postgresql.conf.
make_cluster() {
  export PGDATA=$work/$1 PGHOST=$work/$1 PGUSER=postgres PGDATABASE=postgres
  as_server_user initdb -A trust -U postgres -E UTF8 --no-locale --no-sync >/dev/null
  printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$PGHOST'" "fsync = off" "${@:2}" \
    >>"$PGDATA/postgresql.conf"
}

start_cluster() { as_server_user pg_ctl start -s -l "$PGDATA/log" || die "$(cat "$PGDATA/log")"; }
stop_cluster() { as_server_user pg_ctl stop -s -m fast; }
sql() { psql -Xq -v ON_ERROR_STOP=1 "$@"; }
