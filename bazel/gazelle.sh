#!/usr/bin/env bash
# Runs Gazelle on the checkout, for `bazel run //:gazelle`.
#
# Usage: gazelle.sh GAZELLE [ARGUMENT]...
set -euo pipefail

gazelle=$(readlink -f "$1")
shift
cd "$BUILD_WORKSPACE_DIRECTORY"
# Imports are looked up in go.mod alone, never on the network.
exec "$gazelle" -external=static "$@"
