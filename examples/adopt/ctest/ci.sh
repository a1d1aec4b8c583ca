#!/usr/bin/env bash
# A CTest project that uses the installed tools.
set -euxo pipefail

cmake -S . -B build

gpuci-profiler run --ctest build --runs 1
gpuci-ruler --format json --output gpu_rules.json

gpuci-runner --ctest build --rules gpu_rules.json --output-dir results
