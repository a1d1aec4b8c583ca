# The checks of .ci/run. Source it; it runs nothing.
# shellcheck shell=bash disable=SC2034,SC2154 # .ci/run sets prefix and linters, and reads the lists.

# `race` replaces Bazel's Go outputs, so it comes last.
bazel_checks=(test gazelle remote adopt race)
source_checks=(buildifier shellcheck python workflow vet golangci windows)

# The adoption example that builds gpuci in another workspace finds most of its work done here.
export DISK_CACHE=${DISK_CACHE:-$cache_dir/disk}

check_test() {
  tools/bazel test //... --config=gpu --disk_cache="$DISK_CACHE"
}

# This is also the run without --config=gpu. The tools that the tests start have the detector too.
check_race() {
  tools/bazel test //... --config=race --disk_cache="$DISK_CACHE"
}

check_gazelle() {
  tools/bazel run //:gazelle -- -mode=diff || die "BUILD files are stale: run tools/bazel run //:gazelle" 1
}

check_remote() {
  examples/remote/run
}

check_adopt() {
  examples/adopt/run
}

check_reproducible() {
  bazel/release/check_reproducible
}

check_buildifier() {
  files '*.bzl' '*.bazel' '*.BUILD' '*WORKSPACE' ':!*/testdata/*' | xargs -0 "$linters/buildifier" -mode=check -lint=warn
}

check_shellcheck() {
  # shellcheck disable=SC2016 # An awk program.
  files | xargs -0 awk '/^#!.*sh$/ || FILENAME ~ /\.sh$/ { print FILENAME } { nextfile }' |
    xargs -d '\n' "$linters/shellcheck" --external-sources
}

check_python() {
  files '*.py' | xargs -0 "$linters/ruff" check --no-cache
  files '*.py' | xargs -0 "$linters/ruff" format --no-cache --diff
  files '*.py' | xargs -0 "$linters/mypy" --cache-dir="$cache_dir/mypy" --python-executable="$prefix/bin/python3"
}

check_workflow() {
  "$linters/actionlint" -shellcheck="$linters/shellcheck" -pyflakes= examples/adopt/github/*.yml
}

check_modules() {
  with_go go mod tidy -diff
}

# Builds too, as editors do: without Bazel.
check_vet() {
  with_go go build ./...
  with_go go vet ./...
}

check_golangci() {
  with_go "$linters/golangci-lint" run --allow-parallel-runners ./...
}

check_windows() {
  with_go env CGO_ENABLED=0 GOOS=windows go build ./tools/ruler ./tools/topology
}

# files PATTERN... prints the checkout's files that match and are not ignored, each ending in NUL.
files() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

# with_go COMMAND... runs COMMAND with the pinned Go and C compilers. With -trimpath it can use the
# standard library that was compiled for Gazelle.
with_go() {
  PATH=$prefix/go/bin:$PATH GOROOT=$prefix/go GOTOOLCHAIN=local GOFLAGS='-trimpath -buildvcs=false' CGO_ENABLED=1 \
    CC=$prefix/bin/x86_64-conda-linux-gnu-gcc CGO_CFLAGS=-Wno-deprecated-declarations "$@"
}
