#!/usr/bin/env bash
# A WORKSPACE that builds gpuci from a git URL, and uses its macro and wrapper. Nothing is installed.
set -euxo pipefail

bazel run @gpuci//:wrapper -- --bazelrc >gpu.bazelrc

# The first run is exclusive, which measures every test.
bazel test //... --config=gpu
bazel run @gpuci//tools/profiler -- merge "$PWD/bazel-testlogs" --output "$PWD/gpu_profile.json"
bazel run @gpuci//tools/ruler -- --profile "$PWD/gpu_profile.json" --format bazel --output "$PWD/gpu_rules.bzl" --fresh

bazel test //... --config=gpu
