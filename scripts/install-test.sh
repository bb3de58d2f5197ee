#!/usr/bin/env bash
# This script tests each way to install pg_fastpaths. Each test installs from outside the checkout, and then checks that
# the extension works in a server and that pg_fastps lists that server's processes.
# Usage: ./dev install-test [clone] [dist] [extension-only] [prefix] [upgrade] [recorder] [deb] [rpm] [image]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/package_tests.sh
source "$root/scripts/package_tests.sh"

# Runs make in the current directory, as a user would.
plain_make() { make -s -j"$(nproc)" CC="${CC:-gcc}" CXX="${CXX:-g++}" PG_CONFIG=pg_config "$@"; }

# Checks that both pg_fast_titles() and pg_fastps list the checkpointer of a new cluster.
# Arguments: lines for postgresql.conf.
prove_it_runs() {
  make_cluster proof "shared_preload_libraries = 'pg_fastpaths'" "$@"
  start_cluster
  local title
  title=$(sql -At -c 'CREATE EXTENSION pg_fastpaths' \
    -c "SELECT title FROM pg_fast_titles() WHERE backend_type = 'checkpointer'")
  [[ -n $title && $(pg_fastps) == *"$title"* ]] || die "The checkpointer is not listed."
  echo "Both pg_fast_titles() and $(command -v pg_fastps) list \"$title\"."
  stop_cluster
}

# Clones the checkout's last commit, and changes to the clone's directory.
clone() { git -c safe.directory='*' clone -q "file://$root" "$stage/source" && cd "$stage/source"; }

from_clone() {
  install_packages git
  copy_server
  clone
  plain_make
  plain_make install
  prove_it_runs
}

from_dist() {
  install_packages zip unzip
  copy_server
  plain_make -f "$root/Makefile" dist
  unzip -q pg_fastpaths-*.zip -d "$stage/source"
  cd "$stage"/source/pg_fastpaths-*
  perl -MJSON::PP -0777 -ne '
    $meta = decode_json $_;
    $meta->{$_} or die "META.json lacks $_\n" for qw(name version abstract maintainer license provides meta-spec);
    -f $meta->{provides}{pg_fastpaths}{file} or die' META.json

  local complaint
  complaint=$(CXX='g++ -nostdinc' scripts/check_build.sh pg_fastps 2>&1) && die "A missing header went unnoticed."
  [[ $complaint == *"install libcli11-dev"* ]] || die "A missing header is not explained: $complaint"
  mkdir "$stage/old"
  echo '#define SQLITE_VERSION_NUMBER 3033000' >"$stage/old/sqlite3.h"
  complaint=$(make CXX="g++ -I$stage/old" PG_CONFIG=pg_config 2>&1) && die "An old library went unnoticed."
  [[ $complaint == *"install SQLite 3.34 or later"* ]] || die "An old library is not explained: $complaint"
  complaint=$(make PG_CONFIG='echo PostgreSQL 14.9' 2>&1) && die "An unsupported server went unnoticed."
  [[ $complaint == *"supports PostgreSQL 15 to 19"* ]] || die "An unsupported server is not explained: $complaint"

  plain_make install DESTDIR="$stage/elsewhere"
  [[ -f $stage/elsewhere$(pg_config --bindir)/pg_fastps ]] || die "DESTDIR is not honoured."
  plain_make install
  prove_it_runs
  plain_make uninstall
  [[ -z $(find "$(pg_config --bindir)" "$(pg_config --pkglibdir)" "$(pg_config --sharedir)" -name 'pg_fastp*') ]] ||
    die "make uninstall leaves files."
}

# Builds without pg_fastps, while the headers of its libraries are replaced by files that cannot be compiled.
without_pg_fastps() {
  local header
  for header in CLI/{CLI,Version}.hpp fmt/{core,format}.h nlohmann/json.hpp sqlite3.h curses.h date/date.h; do
    install -D -m 644 /dev/stdin "$stage/broken/$header" <<<'#error The extension must not need this library.'
  done
  copy_server
  plain_make -f "$root/Makefile" -C "$(mktemp -d -p "$stage")" install WITH_PG_FASTPS=no \
    CXX="${CXX:-g++} -I$stage/broken"
  [[ ! -e $(pg_config --bindir)/pg_fastps ]] || die "pg_fastps was installed."
  make_cluster alone "shared_preload_libraries = 'pg_fastpaths'"
  start_cluster
  sql -c 'CREATE EXTENSION pg_fastpaths'
  [[ $(sql -Atc "SELECT count(*) FROM pg_fast_titles() WHERE backend_type = 'checkpointer'") == 1 ]] ||
    die "The checkpointer is not listed."
  echo "The extension works without pg_fastps."
}

require_extension_control_path() {
  [[ $("$PG_CONFIG" --version) =~ PostgreSQL\ 1[89] ]] || die "extension_control_path needs PostgreSQL 18."
}

under_prefix() {
  require_extension_control_path
  copy_server
  local prefix=$stage/own
  run_make install bindir="$prefix/bin" pkglibdir="$prefix/lib" datadir="$prefix/share"
  PATH=$prefix/bin:$PATH
  prove_it_runs "extension_control_path = '$prefix/share:\$system'" "dynamic_library_path = '$prefix/lib:\$libdir'"
}

# Follows the upgrade steps of docs/install.md on a running server that has the first release, 0.1.0, loaded.
over_first_release() {
  install_packages git
  copy_server
  clone
  git worktree add -q --detach ../first a80180b
  (cd ../first && plain_make install)
  make_cluster old "shared_preload_libraries = 'pg_fastpaths'"
  start_cluster
  sql -c 'CREATE EXTENSION pg_fastpaths' -c 'CREATE VIEW own AS TABLE pg_fast_locks'
  local complaint
  local versions="SELECT version, extversion FROM own, pg_fast_info, pg_extension WHERE extname = 'pg_fastpaths'"

  plain_make install
  [[ $(sql -Atc "$versions") == '0.1.0|0.1.0' ]] || die "Installing has disturbed the running server."
  complaint=$(pg_fastps 2>&1) && die "The new pg_fastps has read the old board."
  [[ $complaint == *restart* ]] || die "The new pg_fastps does not say to restart: $complaint"

  stop_cluster
  start_cluster
  [[ $(sql -Atc "$versions") == 0.[2-9]*'|0.1.0' ]] || die "The old views do not work on the new library."
  sql -c 'ALTER EXTENSION pg_fastpaths UPDATE'
  [[ $(sql -Atc "SELECT version = extversion FROM ($versions) v") == t && $(pg_fastps) == *checkpointer* ]] ||
    die "The update has failed."
  echo "A running 0.1.0 has become $(sql -Atc 'SELECT version FROM pg_fast_info')."
}

# Succeeds if the recording has a second that began after the given Unix time.
has_recorded_after() {
  [[ $(as_server_user sqlite3 night.db "SELECT max(at) > $1 FROM timeline" 2>/dev/null) == 1 ]]
}

# Starts a recorder, waits until it has recorded a new second, and sets $recorder to its pid.
start_recorder() {
  local started=$EPOCHSECONDS
  # shellcheck disable=SC2016 # the inner shell expands $$
  as_server_user sh -c 'echo $$ >recorder.pid; exec pg_fastps --record night.db' &
  until has_recorded_after "$started"; do
    ((EPOCHSECONDS < started + 60)) || die "The recorder has recorded nothing."
    sleep 0.1
  done
  recorder=$(<recorder.pid)
}

stop_recorder() {
  kill "$recorder"
  wait
}

# Follows the upgrade steps of docs/install.md on a running 0.2.0 whose history is being recorded.
over_release_with_recorder() {
  install_packages git sqlite3 libjs-dygraphs
  copy_server
  clone
  git worktree add -q --detach ../second 395b89f
  plain_make -C ../second install
  cd "$work"
  make_cluster old "shared_preload_libraries = 'pg_fastpaths'"
  start_cluster
  sql -c 'CREATE EXTENSION pg_fastpaths'
  start_recorder
  sql -c "SELECT pg_sleep(2) AS before_upgrade, 'hunter2'" >/dev/null

  plain_make -C "$stage/source" install
  has_recorded_after $((EPOCHSECONDS - 10)) || die "Installing has disturbed the running recorder."
  stop_recorder
  grep -q hunter2 night.db || die "0.2.0 has not recorded the statement."
  stop_cluster
  start_cluster
  start_recorder
  sql -c 'ALTER EXTENSION pg_fastpaths UPDATE'
  stop_recorder
  as_server_user pg_fastps --normalize night.db

  [[ $(as_server_user pg_fastps --from night.db --top --since -1d --json) == *before_upgrade* ]] ||
    die "What 0.2.0 has recorded is lost."
  ! grep -q hunter2 night.db || die "The recording still has a constant."
  echo "A running 0.2.0 and its recording have become $(sql -Atc 'SELECT version FROM pg_fast_info')."
}

declare -A test_functions=(
  [clone]=from_clone
  [dist]=from_dist
  [extension-only]=without_pg_fastps
  [prefix]=under_prefix
  [upgrade]=over_first_release
  [recorder]=over_release_with_recorder
  [deb]=as_deb
  [rpm]=as_rpm
  [image]=as_image
)
(($# > 0)) || set -- clone dist
install_build_packages procps
for method; do
  [[ -n ${test_functions[$method]-} ]] || die "There is no way to install called \"$method\"."
  say "Installing by: $method"
  (
    make_stage
    "${test_functions[$method]}"
  )
done
