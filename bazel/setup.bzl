"""The second of the two WORKSPACE steps, which loads what `repositories.bzl` declared."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("@gpuci_environment//:prefix.bzl", "PREFIX")
load("@gpuci_go_modules//:modules.bzl", "MODULES")
load("@io_bazel_rules_go//go:deps.bzl", "go_local_sdk", "go_rules_dependencies")
load("//bazel/private:go_modules.bzl", "go_module")

# go-nvml leaves NVML's symbols undefined until it loads the driver, so a toolchain that links with
# `-z now` makes a binary that cannot start. It also wraps hundreds of deprecated calls.
_CGO_DIRECTIVES = {
    "github.com/NVIDIA/go-nvml": {
        "pkg/nvml": [
            "CFLAGS: -Wno-deprecated-declarations",
            "linux LDFLAGS: -Wl,-z,lazy",
        ],
    },
}

# buildifier: disable=unnamed-macro
def gpuci_setup():
    """Declares the modules of go.mod, and registers the Go and CUDA toolchains.

    The C and C++ toolchain is not registered, because it would replace a workspace's own. To use
    it, call `register_toolchains("@gpuci_cc//:toolchain")`.
    """
    for name, module in MODULES.items():
        maybe(go_module, name = name, module = module, cgo_directives = _CGO_DIRECTIVES.get(module, {}))
    go_rules_dependencies()
    go_local_sdk(name = "gpuci_go_sdk", path = PREFIX + "/go")
    native.register_toolchains("@gpuci_cuda//:toolchain")
