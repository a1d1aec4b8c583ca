#!/usr/bin/env bash
# Unpacks a Debian package into a folder, without root and without installing it.
#
# Usage: debian_package.sh NAME VERSION SHA256 FOLDER
set -euo pipefail

# shellcheck source=bazel/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"

name=$1 version=$2 sha256=$3 folder=$4
package=$cache_dir/debian/$sha256.deb

download() {
  mkdir -p "$cache_dir/debian"
  make_work_folder download
  trap remove_work_folder EXIT
  (
    cd "$work"
    if ! apt-get -qq download "$name=$version" 2>/dev/null; then
      # A fresh machine has no package lists, and only root may update the system's.
      mkdir -p lists/partial
      private=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Acquire::Languages=none)
      apt-get "${private[@]}" update
      apt-get "${private[@]}" download "$name=$version"
    fi
  ) >&2
  sha256sum --check --status <<<"$sha256  $(echo "$work"/*.deb)" ||
    die "$name $version does not have the pinned SHA-256 $sha256"
  mv "$work"/*.deb "$package"
}

type -P apt-get dpkg-deb >/dev/null || die "$name comes from Debian, and this machine has no apt-get"
once "$package" download
dpkg-deb --extract "$package" "$folder"
