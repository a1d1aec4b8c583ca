#!/usr/bin/env bash
# Installs the release, for `bazel run //:install -- PREFIX`.
#
# Usage: install.sh ARCHIVE PREFIX
set -euo pipefail

usage="usage: tools/bazel run //:install -- PREFIX    (the tools go to PREFIX/bin)"
archive=$(readlink -f "$1")
shift
if [[ $* == --help || $* == -h ]]; then
  echo "$usage"
  exit
fi
if [[ $# -ne 1 || -z $1 || $1 == -* ]]; then
  echo "$usage" >&2
  exit 2
fi

cd "${BUILD_WORKING_DIRECTORY:-.}"
prefix=$(realpath --canonicalize-missing --no-symlinks "$1")
if ! mkdir -p "$prefix" || ! stage=$(mktemp -d "$prefix/.gpuci.XXXXXX"); then
  echo "install: cannot write to $prefix" >&2
  exit 2
fi
trap 'rm -rf "$stage"' EXIT

# The rest of the archive makes it a Bazel module, which a prefix has no use for.
# Renaming replaces each file whole, so a CI job that is using the old tools carries on.
tar --extract --gzip --no-same-owner --file "$archive" --directory "$stage"
tar --list --gzip --file "$archive" bin share | while read -r path; do
  mkdir -p "$prefix/${path%/*}"
  mv -fT "$stage/$path" "$prefix/$path"
  [[ $path != bin/* ]] || echo "$prefix/$path"
done
