"""The first of the two WORKSPACE steps. `setup.bzl` holds the second."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//bazel/private:cc_repository.bzl", "cc_repository")
load("//bazel/private:cuda_repository.bzl", "cuda_repository")
load("//bazel/private:debian_archive.bzl", "debian_archive")
load("//bazel/private:environment.bzl", "environment_repository")
load("//bazel/private:go_modules.bzl", "gazelle_binary", "go_module", "go_module_index")
load("//bazel/private:placeholder.bzl", "placeholder")
load("//bazel/private:platforms_repository.bzl", "platforms_repository")

def gpuci_repositories():
    """Declares the pinned tools and the rule sets, keeping any rule set declared earlier."""
    environment_repository(name = "gpuci_environment")
    cc_repository(name = "gpuci_cc")
    cc_repository(name = "gpuci_cc_arm64", cpu = "aarch64", environment = Label("//bazel/cross:arm64.yml"))
    cuda_repository(name = "gpuci_cuda")
    platforms_repository(name = "gpuci_platforms")
    go_module_index(name = "gpuci_go_modules")
    gazelle_binary(name = "gpuci_gazelle")

    maybe(
        go_module,
        name = "io_bazel_rules_go",
        module = "github.com/bazelbuild/rules_go",
        generate_build_files = False,
    )
    maybe(
        debian_archive,
        name = "bazel_skylib",
        package = "bazel-skylib",
        version = "1.0.3-2",
        sha256 = "b7662103ceb16fedb2e348c0d6f18045eba656e3fe1e462ebcfd25efd2548db0",
        folder = "usr/share/bazel/tools/skylib",
        upstream_url = "https://github.com/bazelbuild/bazel-skylib/releases/download/1.0.3/bazel-skylib-1.0.3.tar.gz",
        upstream_sha256 = "1c531376ac7e5a180e0237938a2536de0c54d93f5c278634818e0efc952dd56c",
    )
    maybe(
        debian_archive,
        name = "rules_cc",
        package = "bazel-rules-cc",
        version = "0.0.4-2",
        sha256 = "2cbda3603e35c90c114b8c7d5b219bba94fdde007eb3de87a493b70a7aae1453",
        folder = "usr/share/bazel/rules/cc",
        upstream_url = "https://github.com/bazelbuild/rules_cc/releases/download/0.0.4/rules_cc-0.0.4.tar.gz",
        upstream_sha256 = "af6cc82d87db94585bceeda2561cb8a9d55ad435318ccb4ddfee18a43580fb5d",
        upstream_strip_prefix = "rules_cc-0.0.4",
    )
    maybe(
        placeholder,
        name = "rules_python",
        native_rules = {"python/defs.bzl": ["py_binary", "py_library", "py_test"]},
    )
    maybe(
        placeholder,
        name = "rules_shell",
        native_rules = {"shell/sh_test.bzl": ["sh_test"]},
    )
