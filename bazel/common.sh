# Shared by the scripts that set up the build. Source it; it runs nothing.
# shellcheck shell=bash

shopt -s inherit_errexit

# Everything that outlives a checkout: environments, packages and the simulated driver.
cache_dir=$(readlink -m "${GPUCI_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/gpuci}")

note() {
  echo "gpuci: $*" >&2
}

# die MESSAGE [STATUS]
die() {
  note "$1"
  exit "${2:-2}"
}

# digest prints a short name for its standard input.
digest() {
  sha256sum | cut -c1-16
}

# once PATH COMMAND... runs COMMAND, which must create PATH last, unless PATH exists. Callers that
# race for one PATH take turns, so only the first runs COMMAND.
once() {
  local path=$1 lock
  shift
  [[ -e $path ]] && return
  mkdir -p "$cache_dir/locks" || die "cannot write to $cache_dir; set GPUCI_CACHE_DIR to another folder"
  exec {lock}>"$cache_dir/locks/$(digest <<<"$path")"
  flock "$lock"
  # COMMAND must not inherit the lock: a Bazel server that it starts would hold it for hours.
  [[ -e $path ]] || "$@" {lock}>&-
  exec {lock}>&-
}

# make_work_folder NAME sets work to a new folder. It is not under /tmp, which Bazel's sandbox hides.
make_work_folder() {
  mkdir -p "$cache_dir"
  work=$(mktemp -d "$cache_dir/$1.XXXXXX")
}

remove_work_folder() {
  # Bazel's outputs are read-only.
  chmod -R u+w "$work"
  rm -rf "$work"
}
