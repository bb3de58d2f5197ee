# shellcheck shell=bash disable=SC2154
# This file defines the steps of "./dev port unstable", which builds and tests in a chroot of Debian unstable. It needs
# root. The chroot's PostgreSQL is arranged as in the official postgres image, so "./dev install-test image" can use it
# in place of that image.

system=$cache/unstable

# Runs a command in the chroot, in which the checkout is /source. The mounts disappear with the command.
in_chroot() {
  # shellcheck disable=SC2016 # the inner shell expands these variables
  unshare --mount sh -c '
    set -e
    mount --rbind "$1" "$1"
    mount --rbind /dev "$1/dev"
    mount --rbind /proc "$1/proc"
    mount --bind -o ro "$2" "$1/source"
    system=$1
    shift 2
    exec chroot "$system" "$@"' sh "$system" "$root" \
    env -i PATH=/usr/sbin:/usr/bin HOME=/root LC_ALL=C.UTF-8 DEBIAN_FRONTEND=noninteractive "$@"
}

install_system() {
  local sample
  debootstrap --variant=minbase sid "$system" "$(debian_mirror)" >/dev/null
  mkdir source
  cp /etc/hosts etc
  # The chroot uses this machine's mirror, so it follows this machine's rule on the age of that mirror's lists.
  apt-config dump Acquire::Check-Valid-Until >etc/apt/apt.conf.d/mirror
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin usr/sbin/policy-rc.d
  mkdir -p etc/postgresql-common
  echo 'create_main_cluster = false' >etc/postgresql-common/createcluster.conf
  in_chroot apt-get install -y -qq --no-install-recommends postgresql-18 >/dev/null

  # The official image moves this file up, and leaves a relative link in its place.
  sample=/usr/share/postgresql/18/postgresql.conf.sample
  in_chroot dpkg-divert --add --rename --divert /usr/share/postgresql/postgresql.conf.sample $sample >/dev/null
  ln -s ../postgresql.conf.sample ".$sample"
  tar -C "$system" -cf "$system.tar" .
}

set_up() {
  ((EUID == 0)) || die "A chroot needs root."
  install_packages debootstrap
  once "$system" install_system
}

check() {
  in_chroot apt-get install -y -qq --no-install-recommends postgresql-server-dev-18 >/dev/null
  in_chroot env WERROR=-Werror OPTIMIZE="${OPTIMIZE:--O2 -g1}" BUILD_DIR=/var/tmp/build \
    PG_CONFIG=/usr/lib/postgresql/18/bin/pg_config /source/dev test "$@"
}
