#!/usr/bin/env bash
# Profiles the example suite, makes its rules, and times it with GPU sharing and one test at a time.
#
# Usage: tools/bazel run //:demo [-- TEST...]
#
# It works in a temporary workspace, on programs that are built already, so the checkout stays clean.
set -euo pipefail

# Bazel starts this script in its runfiles.
readonly profiler=$PWD/tools/profiler/profiler_/profiler
readonly ruler=$PWD/tools/ruler/ruler_/ruler
readonly wrapper=$PWD/tools/wrapper/wrapper_/wrapper
readonly pinned_bazel=$PWD/../gpuci_environment/bin/bazel

heading() { printf '\n== %s\n' "$*"; }

make_workspace() {
  mkdir -p "$scratch/workspace/suite" "$scratch/bin"
  cp examples/demo/suite.BUILD "$scratch/workspace/suite/BUILD"
  cp examples/demo/prebuilt.bzl examples/suite/{cases.bzl,example-*} "$scratch/workspace/suite"
  # This server is short-lived, so a quick start counts for more than fast code.
  local command=("$pinned_bazel" --nohome_rc --nosystem_rc --max_idle_secs=60 --output_user_root="$scratch/output"
    --host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC)
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${command[*]@Q}" >"$scratch/bin/bazel"
  chmod +x "$scratch/bin/bazel"
  PATH=$scratch/bin:$PATH
  cd "$scratch/workspace"
  touch WORKSPACE
  {
    echo "common --noenable_bzlmod --repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1"
    echo "test --nocache_test_results --test_output=errors --test_summary=terse --noshow_progress --ui_event_filters=-info,-warning"
    echo "test --sandbox_add_mount_pair=/tmp --nozip_undeclared_test_outputs"
    printf 'test --test_env=%s\n' CUDA_VISIBLE_DEVICES GPUCI_STATE_DIR LD_LIBRARY_PATH "${!GPUCI_SIM_@}"
    "$wrapper" --bazelrc
  } >.bazelrc
  # With no measurements yet, every test is exclusive.
  echo '{"version": 1, "tests": {}}' | "$ruler" --profile /dev/stdin --format bazel >suite/gpu_rules.bzl
}

clean_up() {
  [[ -d $scratch/output ]] && (cd "$scratch/workspace" && bazel shutdown 2>/dev/null)
  chmod -R u+w "$scratch"
  rm -rf "$scratch"
}

# timed_test ARGUMENT... runs the suite, and sets milliseconds to the time that took.
timed_test() {
  local start=${EPOCHREALTIME//[!0-9]/}
  bazel test "$@" -- "${tests[@]}"
  milliseconds=$(((${EPOCHREALTIME//[!0-9]/} - start) / 1000))
}

tests=("${@:-all}")
tests=("${tests[@]/#///suite:}")
unset BUILD_WORKING_DIRECTORY BUILD_WORKSPACE_DIRECTORY
scratch=$(mktemp -d -t gpuci-demo.XXXXXX)
trap clean_up EXIT
make_workspace

heading "gpuci-profiler run: measuring each test twice, alone"
"$profiler" run "${tests[@]/#/--bazel=}" --runs 2

heading "gpuci-ruler: each test's group"
"$ruler" --output suite/gpu_rules.bzl
"$ruler" list --output suite/gpu_rules.bzl

heading "bazel test, sharing the GPUs"
timed_test --run_under="'$wrapper'" --jobs=200
shared=$milliseconds

heading "bazel test, one at a time"
timed_test --jobs=1

heading "Wall time"
"$profiler" show | sed -n '/^$/,$p' | sed 1d
awk -v shared="$shared" -v serial="$milliseconds" 'BEGIN {
  printf "one at a time  %5.1f s\nwith gpuci     %5.1f s  (%.1f times as fast)\n", serial / 1000, shared / 1000, serial / shared
}'
if grep -q Simulated gpu_profile.json; then
  echo "These cards are simulated: tests on them do not slow each other down."
fi
