# shellcheck shell=bash disable=SC2154
# This file defines the tests of install-test.sh that build a package or an image from the last commit.

# ---- Debian ----

# Builds a package that stands in for another one, and prints its path.
# Arguments: the directory that has its files, its name, its version, then further lines of its control file.
build_mock_deb() {
  mkdir -p "$1/DEBIAN"
  printf '%s\n' "Package: $2" "Version: $3" "Architecture: all" "Maintainer: nobody" "Description: a mock" "${@:4}" \
    >"$1/DEBIAN/control"
  dpkg-deb --build "$1" "$1.mock" >/dev/null
  echo "$1.mock"
}

as_deb() {
  ((EUID == 0)) || die "Installing a package needs root."
  local version common=pg-fastpaths-common
  version=$("$PG_CONFIG" --version | grep -oP '\d+' | head -n 1)
  local package=postgresql-$version-pg-fastpaths sibling=postgresql-99-pg-fastpaths
  ! dpkg-query -L "$package" &>/dev/null || die "$package is installed, and this test would remove it."
  ! dpkg-query -L $common &>/dev/null || die "$common is installed, and this test would remove it."
  install_packages git build-essential debhelper postgresql-server-dev-all lintian man-db systemd
  clone
  dpkg-buildpackage -b -us -uc >"$stage/log" 2>&1 || die "$(tail -n 40 "$stage/log")"
  lintian --allow-root --fail-on error,warning "$stage"/*.changes

  # In 0.2.0, the package of the extension owned /usr/bin/pg_fastps. The new packages are installed over such a one.
  # shellcheck disable=SC2064 # the variables are gone when the trap runs
  trap "dpkg --purge $package $sibling $common &>/dev/null; clean_up" EXIT
  install -D /bin/true "$stage/old/usr/bin/pg_fastps"
  dpkg --install "$(build_mock_deb "$stage/old" "$package" 0.2.0)"
  apt-get install -y -qq "$stage/${package}_"*.deb "$stage/${common}_"*.deb

  local file files
  mapfile -t files < <(dpkg-query -L "$package" $common | grep fastp)
  [[ ${files[*]} == *man1/pg_fastps.1.gz* && ${files[*]} == *bash-completion/completions/pg_fastps* ]] ||
    die "The manual or the completion is missing."
  local unit=/lib/systemd/system/pg_fastps-record@.service
  systemd-analyze verify "$unit" || die "systemd does not accept $unit."
  ! compgen -G '/etc/systemd/system/*/pg_fastps-record*' || die "The package has turned recording on."
  cd "$work" || exit
  PATH=$PATH:$("$PG_CONFIG" --bindir)
  prove_it_runs
  "$("$PG_CONFIG" --bindir)/pg_fastps" --version

  # Debian has one version of PostgreSQL, so the package for a second version is a renamed copy of the first.
  dpkg-deb --extract "$stage/${package}_"*.deb "$stage/sibling"
  mv "$stage"/sibling/usr/lib/postgresql/{"$version",99}
  mv "$stage"/sibling/usr/share/postgresql/{"$version",99}
  mv "$stage"/sibling/usr/share/doc/{"$package",$sibling}
  dpkg --install "$(build_mock_deb "$stage/sibling" $sibling 0.3.0 "Depends: $common")"
  dpkg --purge "$package"
  /usr/bin/pg_fastps --version || die "Removing the package for one version has removed pg_fastps."
  /usr/lib/postgresql/99/bin/pg_fastps --version

  dpkg --purge $sibling $common
  trap clean_up EXIT
  for file in "${files[@]}"; do [[ ! -e $file ]] || die "Removing the packages leaves $file."; done
}

# ---- RPM ----

# Builds the RPM with a server that keeps its files as PGDG's does, such as conda-forge's. Debian has no database of
# RPMs, so the dependencies are not checked. The RPM is unpacked over a copy of the server.
as_rpm() {
  install_packages git rpm rpm2cpio cpio zip unzip
  local server
  server=$(dirname "$("$PG_CONFIG" --bindir)")
  [[ $("$PG_CONFIG" --pkglibdir) == "$server/lib" && $("$PG_CONFIG" --sharedir) == "$server/share" ]] ||
    die "This needs a server whose bin, lib and share are in one directory."
  copy_server
  clone
  plain_make dist
  rpmbuild -bb --nodeps --define "_topdir $stage/rpm" --define "_sourcedir $PWD" --define "pginstdir $server" \
    --define "optflags ${OPTIMIZE:--O2}" pg_fastpaths.spec >"$stage/log" 2>&1 || die "$(tail -n 40 "$stage/log")"
  rpm2cpio "$stage"/rpm/RPMS/*/pg_fastpaths_*.rpm | cpio --quiet --extract --make-directories -D "$stage"
  cd "$work" || exit
  prove_it_runs
}

# ---- Images ----

# Runs buildah with a private store, in a way that needs no container runtime.
private_buildah() {
  BUILDAH_ISOLATION=chroot buildah --root "$stage/store" --runroot "$stage/run" \
    --storage-driver overlay --storage-opt overlay.skip_mount_home=true "$@"
}

# Builds both images of the Dockerfile. In place of the official image, the base is the system of "./dev port unstable".
as_image() {
  require_extension_control_path
  "$root/dev" port unstable set_up
  install_packages git buildah umoci
  copy_server
  clone
  local container
  container=$(private_buildah from scratch)
  private_buildah add --quiet "$container" "$cache/unstable.tar" / >/dev/null
  private_buildah config --env PG_MAJOR=18 --env PATH=/usr/lib/postgresql/18/bin:/usr/sbin:/usr/bin "$container"
  private_buildah commit --quiet --rm "$container" base >/dev/null
  local build=(private_buildah build --layers --pull-never --build-arg BASE=localhost/base)
  build+=(--build-arg "OPTIMIZE=${OPTIMIZE:--O2}")
  "${build[@]}" --tag server . >"$stage/log" 2>&1 || die "$(tail -n 40 "$stage/log")"
  "${build[@]}" --tag extension --target extension . >"$stage/log" 2>&1 || die "$(tail -n 40 "$stage/log")"

  # The server's image runs its own command. The other image is mounted where CloudNativePG mounts it, in the base,
  # and is loaded with the settings that CloudNativePG writes.
  private_buildah push --quiet extension "oci:$stage/oci:extension"
  umoci unpack --image "$stage/oci:extension" "$stage/unpacked"
  local command volume=/extensions/fastpaths
  command=$(private_buildah inspect --type image --format '{{range .OCIv1.Config.Cmd}}{{.}} {{end}}' server)
  prove_image_runs "$command" pg_fastps "$(private_buildah from server)"
  command+=" -c extension_control_path=\$system:$volume/share -c dynamic_library_path=\$libdir:$volume/lib"
  prove_image_runs "$command" $volume/bin/pg_fastps --volume "$stage/unpacked/rootfs:$volume:ro" \
    "$(private_buildah from base)"
}

# Starts a server in a container, and checks that both pg_fast_titles() and pg_fastps list its checkpointer.
# Arguments: the server's command, the path of pg_fastps, then the arguments of "buildah run".
prove_image_runs() {
  private_buildah run --user postgres --env "COMMAND=$1" --env "PG_FASTPS=$2" "${@:3}" -- sh -eu <<'END'
    export PGDATA=/tmp/data PGHOST=/tmp
    initdb --no-sync --auth trust >/dev/null
    $COMMAND -c listen_addresses= -c unix_socket_directories=/tmp 2>/tmp/log &
    server=$!
    until pg_isready -q; do
      kill -0 $server || { cat /tmp/log && exit 1; }
      sleep 0.1
    done
    psql -qAt -c 'CREATE EXTENSION pg_fastpaths' -c 'SELECT title FROM pg_fast_titles()' | grep checkpointer
    $PG_FASTPS | grep checkpointer
    pg_ctl stop -s
END
}
