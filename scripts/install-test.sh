#!/usr/bin/env bash
# This script tests each way to install pg_fastpaths. Each test installs from outside the checkout, and then checks that
# the extension works in a server and that pg_fastps lists that server's processes.
# Usage: ./dev install-test [clone] [dist] [prefix] [deb] [upgrade]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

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
  complaint=$(CXX='g++ -nostdinc' scripts/check_build.sh 2>&1) && die "A missing header went unnoticed."
  [[ $complaint == *"install libcli11-dev"* ]] || die "A missing header is not explained: $complaint"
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

under_prefix() {
  [[ $("$PG_CONFIG" --version) =~ PostgreSQL\ 1[89] ]] || die "extension_control_path needs PostgreSQL 18."
  copy_server
  local prefix=$stage/own
  run_make install bindir="$prefix/bin" pkglibdir="$prefix/lib" datadir="$prefix/share"
  PATH=$prefix/bin:$PATH
  prove_it_runs "extension_control_path = '$prefix/share:\$system'" "dynamic_library_path = '$prefix/lib:\$libdir'"
}

as_deb() {
  ((EUID == 0)) || die "Installing a package needs root."
  local package
  package=postgresql-$("$PG_CONFIG" --version | grep -oP '\d+' | head -n 1)-pg-fastpaths
  ! dpkg-query -L "$package" &>/dev/null || die "$package is installed, and this test would remove it."
  install_packages git build-essential debhelper postgresql-server-dev-all lintian man-db systemd
  clone
  dpkg-buildpackage -b -us -uc >"$stage/log" 2>&1 || die "$(tail -n 40 "$stage/log")"
  lintian --allow-root --fail-on error "$stage"/*.changes

  trap 'dpkg --purge "$package" >/dev/null; clean_up' EXIT
  dpkg --install "$stage/${package}_"*.deb
  local file files
  mapfile -t files < <(dpkg-query -L "$package" | grep fastp)
  [[ ${files[*]} == *man1/pg_fastps.1.gz* && ${files[*]} == *bash-completion/completions/pg_fastps* ]] ||
    die "The manual or the completion is missing."
  local unit=/lib/systemd/system/pg_fastps-record@.service
  systemd-analyze verify "$unit" || die "systemd does not accept $unit."
  ! compgen -G '/etc/systemd/system/*/pg_fastps-record*' || die "The package has turned recording on."
  cd "$work"
  PATH=$PATH:$("$PG_CONFIG" --bindir)
  prove_it_runs
  dpkg --purge "$package"
  trap clean_up EXIT
  for file in "${files[@]}"; do [[ ! -e $file ]] || die "Removing the package leaves $file."; done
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

declare -A test_functions=(
  [clone]=from_clone
  [dist]=from_dist
  [prefix]=under_prefix
  [deb]=as_deb
  [upgrade]=over_first_release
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
