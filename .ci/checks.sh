# The checks of .ci/run. Source it; it runs nothing.
# shellcheck shell=bash disable=SC2034,SC2154 # .ci/run sets prefix and linters, and reads the lists.

# `race` replaces Bazel's Go outputs, so it comes last.
bazel_checks=(test users released pytest gazelle remote adopt real arm64 wine race)
source_checks=(layers skips links buildifier shellcheck python workflow modules vet golangci windows)

check_test() {
  tools/bazel test //... --config=gpu
}

# This is also the run without --config=gpu. The tools that the tests start have the detector too.
check_race() {
  tools/bazel test //... --config=race
}

# The tests that act as a second user need root, and cannot run in Bazel's sandbox.
check_users() {
  local targets
  mapfile -t targets < <(git grep -l testenv.NoSecondUser -- '*_test.go' | sed 's|^|//|; s|/[^/]*$|:all|' | sort -u)
  tools/bazel test "${targets[@]}" --strategy=TestRunner=local --test_filter=User \
    --test_env=GPUCI_EXPECTED_SKIPS="${GPUCI_EXPECTED_SKIPS:-}"
}

check_pytest() {
  python/run test
}

# Jobs on two branches share a host, so the first release's wrapper must get along with today's.
check_released() {
  local commit=447e791
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    note "NOT CHECKED: this clone's history lacks the first release, $commit; git fetch --unshallow brings it"
    return
  fi
  mkdir "$work/released"
  git archive "$commit" | tar -x -C "$work/released"
  with_go go build -C "$work/released" -o gpuci-wrapper ./tools/wrapper
  tools/bazel test //internal/cmd/wrapper/e2e:e2e_test --strategy=TestRunner=local --test_filter=Released \
    --test_env=GPUCI_RELEASED_WRAPPER="$work/released/gpuci-wrapper"
}

check_skips() {
  if git grep -nE '\b(t|tb|b|f)\.Skip(f|Now)?\(' -- '*.go' ':!internal/testing/testenv'; then
    die "skip with testenv.Skip, which CI can see" 1
  fi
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

check_real() {
  examples/real/run
}

check_arm64() {
  examples/arm64/run
}

check_wine() {
  with_go examples/windows/unit_tests
  examples/windows/run
}

check_reproducible() {
  bazel/release/check_reproducible
}

check_buildifier() {
  files '*.bzl' '*.bazel' '*.BUILD' '*WORKSPACE' ':!*/testdata/*' | xargs -0 "$linters/buildifier" -mode=check -lint=warn
}

# Gazelle shows a new package to the whole repository, which would let it cross the layers.
check_layers() {
  if git grep -nE '//:__subpackages__|//visibility:public' -- internal/{bench,cmd,testrun,topology}; then
    die "give these the visibility of their product, from internal/BUILD.bazel" 1
  fi
}

check_links() {
  files '*.md' ':!*/testdata/*' | xargs -0 "$prefix/bin/python3" .ci/links.py
}

check_shellcheck() {
  # shellcheck disable=SC2016 # An awk program.
  files | xargs -0 awk '/^#!.*sh$/ || FILENAME ~ /\.sh$/ { print FILENAME } { nextfile }' |
    xargs -d '\n' "$linters/shellcheck" --external-sources
}

check_python() {
  files '*.py' | xargs -0 "$linters/ruff" check --no-cache
  files '*.py' | xargs -0 "$linters/ruff" format --no-cache --diff
  # The plugin's environment has pytest-xdist's types. The plugin's tests have no annotations.
  local python
  python=$(bazel/environment.sh python/environment.yml)/bin/python3
  files '*.py' ':!python/tests' | xargs -0 "$linters/mypy" --cache-dir="$cache_dir/mypy" --python-executable="$python"
}

check_workflow() {
  "$linters/actionlint" -shellcheck="$linters/shellcheck" -pyflakes= examples/adopt/github/*.yml .github/workflows/*.yml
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

# Left out are the bench, which needs cgo, and the wrapper's tests of signals, users and terminals.
check_windows() {
  with_go go list ./tools/... ./internal/... | grep -vE '/(bench/measure|cmd/bench|cmd/check|wrapper/e2e)$' |
    with_go xargs env CGO_ENABLED=0 GOOS=windows go vet
}

# files PATTERN... prints the checkout's files that match and are neither ignored nor links, each
# ending in NUL.
files() {
  local file
  git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -rd '' file; do
    [[ ! -f $file || -L $file ]] || printf '%s\0' "$file"
  done
}

# with_go COMMAND... runs COMMAND with the pinned Go and C compilers. Nothing that they make is run,
# so they do not optimise. The flags are those of Gazelle's build, whose standard library is reused.
with_go() {
  PATH=$prefix/go/bin:$PATH GOROOT=$prefix/go GOTOOLCHAIN=local GOGC=400 \
    GOFLAGS="-trimpath -buildvcs=false '-gcflags=all=-N -l -dwarf=false'" \
    CGO_ENABLED=1 CC=$prefix/bin/x86_64-conda-linux-gnu-gcc CGO_CFLAGS=-Wno-deprecated-declarations "$@"
}
