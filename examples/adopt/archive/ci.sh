#!/usr/bin/env bash
# A Bazel 7 WORKSPACE with one http_archive, its own rules_go, and no BUILD edits.
set -euxo pipefail

bazel build --nobuild //:tool

# The first run measures the tests, with nothing installed.
bazel run @gpuci//:gpuci -- test --bazel //... -- --config=gpu

# Behind tools/bazel, an installed gpuci runs them by what it has learnt.
tools/bazel test //... --config=gpu --nocache_test_results
