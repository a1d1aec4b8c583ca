#!/usr/bin/env bash
# Prints the folder of the conda environment that a file describes, creating it on first use.
#
# Usage: environment.sh [FILE]    (default: this repository's environment.yml)
#
# Environments are named after their file's content, so checkouts share them and a changed pin
# makes a new one. Any number of callers may start at once.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=bazel/common.sh
source "$here/common.sh"

file=${1:-$here/../environment.yml}
prefix=$cache_dir/env-$(cat "$file" "$here/conda_bazel.sh" | digest)

find_installer() {
  local name
  for name in "${MAMBA_EXE:-}" micromamba mamba "${CONDA_EXE:-}" conda; do
    type -P "$name" && return
  done
  die "none of micromamba, mamba and conda is on PATH; install one of them to fetch the build tools"
}

create() {
  local installer packages
  installer=$(find_installer)
  note "installing the tools of $(realpath --relative-base="$here/.." "$file") into $prefix (once)"
  # What is there was left by an interrupted attempt.
  rm -rf "$prefix"
  # The three installers read a file's channels differently, so they are given only its packages.
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^ *- *\([^ #]*\).*/\1/p' "$file")
  "$installer" create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "${packages[@]}" >&2 ||
    die "$installer could not create the environment of $file"
  [[ ! -e $prefix/bin/bazel-real ]] || install "$here/conda_bazel.sh" "$prefix/bin/bazel"
  touch "$prefix/.complete"
}

[[ $(uname -sm) == "Linux x86_64" ]] || die "the build needs Linux on x86-64, and this is $(uname -sm)"
once "$prefix/.complete" create
echo "$prefix"
