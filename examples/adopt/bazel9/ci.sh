#!/usr/bin/env bash
# A Bazel 9 module with one bazel_dep, and rules that are checked in. Nothing is installed.
set -euxo pipefail

bazel run @gpuci//:wrapper -- --bazelrc >gpu.bazelrc

# The BUILD file loads the rules, so it needs some before anything is measured: the profile is empty.
bazel run @gpuci//:gpuci -- rules --output gpu_rules.bzl

# This run goes through the gate, and measures the tests.
bazel run @gpuci//:gpuci -- test --bazel //... -- --config=gpu
bazel run @gpuci//:gpuci -- profile export
bazel run @gpuci//:gpuci -- rules --output gpu_rules.bzl

bazel test //... --config=gpu
