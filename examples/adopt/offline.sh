# Lets Bazel use modules with no downloads. A real project needs none of this. Source it.
# shellcheck shell=bash

# offline_modules PREFIX FOLDER prints rc lines that replace the registry, for the Bazel of a conda
# environment. Its built-in module depends on a dozen others, of which a workspace with no C++ or Java
# needs only the names.
offline_modules() {
  local folder=$2 install_base name
  install_base=$(dirname "$1"/share/bazel/install/*/A-server.jar)
  mkdir -p "$folder/registry"
  echo "common --registry=file://$folder/registry --lockfile_mode=off --incompatible_autoload_externally="
  # A dependency with "repo_name = None" only sets a minimum version, so it needs no stand-in.
  sed -n '/repo_name = None/d; s/^bazel_dep(name = "\([^"]*\)".*/\1/p' "$install_base/embedded_tools/MODULE.bazel" | while read -r name; do
    mkdir "$folder/$name"
    echo "module(name = '$name')" >"$folder/$name/MODULE.bazel"
    echo "common --override_module=$name=$folder/$name"
  done
  cp -R "$install_base"/platforms/{BUILD,cpu,host,os} "$folder/platforms"
  printf '%s\n' "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')" >>"$folder/platforms/MODULE.bazel"
  mkdir "$folder/rules_shell/shell"
  touch "$folder/rules_shell/shell/BUILD"
  printf 'def sh_binary(name, **kwargs):\n    native.filegroup(name = name)\n' >"$folder/rules_shell/shell/sh_binary.bzl"
}
