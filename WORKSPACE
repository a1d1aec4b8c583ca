workspace(name = "gpuci")

# Bazel's own copy, which saves a download.
local_repository(
    name = "platforms",
    path = __embedded_dir__ + "/platforms",
)

load("//bazel:repositories.bzl", "gpuci_repositories")

gpuci_repositories()

load("//bazel:setup.bzl", "gpuci_setup")

gpuci_setup()

register_toolchains(
    "@gpuci_cc//:toolchain",
    "//bazel/cross:arm64_toolchain",
)
