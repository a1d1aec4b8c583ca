#!/usr/bin/env bash
# A Bazel 9 module that uses the installed tools and the generated rules.
set -euxo pipefail

gpuci-wrapper --bazelrc >gpu.bazelrc

# BUILD.bazel loads the rules, so it needs some before anything is measured: the profile is empty.
gpuci-ruler --format bazel --output gpu_rules.bzl

gpuci-profiler run --bazel //... --runs 1
gpuci-ruler --format bazel --output gpu_rules.bzl

bazel test //... --config=gpu
