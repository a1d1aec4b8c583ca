#!/usr/bin/env bash
# Replaces bin/bazel in a conda environment. The package's own script splits quoted arguments, and
# keeps every workspace's outputs inside the environment.
set -euo pipefail

prefix=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# Bazel takes --version only as its sole argument.
[[ $* == --version ]] && exec "$prefix/bin/bazel-real" --version

# Bazel's helper programs find their libraries only in the install base that comes with the package.
install_bases=("$prefix"/share/bazel/install/*)
exec "$prefix/bin/bazel-real" --install_base="${install_bases[0]}" --server_javabase="$prefix/lib/jvm" "$@"
