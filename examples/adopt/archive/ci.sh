#!/usr/bin/env bash
# The release archive, with no BUILD edits: a rules file and one --run_under.
set -euxo pipefail

mkdir tools
tar -xzf "$GPUCI_ARCHIVE" -C tools

tools/bin/gpuci-profiler run --bazel //... --runs 1
tools/bin/gpuci-ruler --format json --output gpu_rules.json

bazel test //... --run_under="'$PWD/tools/bin/gpuci-wrapper' --rules '$PWD/gpu_rules.json' --"
