"""Compiles one .cu file into one fatbin, with the pinned nvcc."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_CUDA_TOOLCHAIN = Label("//bazel/cuda:toolchain_type")

# A cubin runs on every card of its major architecture. Later cards compile the PTX.
_ARCHITECTURES = ["70", "80", "90", "100", "120"]

def _targets():
    cubins = ["-gencode=arch=compute_{0},code=sm_{0}".format(a) for a in _ARCHITECTURES]
    return cubins + ["-gencode=arch=compute_{0},code=compute_{0}".format(_ARCHITECTURES[0])]

def _cuda_fatbin_impl(ctx):
    cuda = ctx.toolchains[_CUDA_TOOLCHAIN]
    cc = find_cpp_toolchain(ctx)
    fatbin = ctx.actions.declare_file(ctx.label.name + ".fatbin")

    args = ctx.actions.args()
    args.add_all(["--fatbin", "--std=c++17", "-Wno-deprecated-gpu-targets", "--Werror=all-warnings"])

    # The other kinds of compression need driver 550.
    args.add("--compress-mode=speed")
    args.add_all(_targets())
    args.add("-ccbin", cc.compiler_executable)
    if cc.sysroot:
        args.add("-Xcompiler=--sysroot=" + cc.sysroot)
    args.add("-I", ctx.label.workspace_root or ".")
    args.add_all(ctx.attr.copts)
    args.add_all([ctx.file.src, "-o", fatbin])

    ctx.actions.run(
        executable = cuda.nvcc,
        arguments = [args],
        inputs = depset([ctx.file.src] + ctx.files.hdrs, transitive = [cuda.files, cc.all_files]),
        outputs = [fatbin],
        env = {"PATH": "/usr/bin:/bin"},
        mnemonic = "CudaCompile",
        progress_message = "Compiling %{label} with nvcc",
        toolchain = _CUDA_TOOLCHAIN,
    )
    return [DefaultInfo(files = depset([fatbin]), runfiles = ctx.runfiles([fatbin]))]

# Device code does not depend on the host's processor, so the arm64 build takes this machine's fatbins.
def _native_impl(settings, _attr):
    if settings["//command_line_option:platforms"] != [Label("//bazel/cross:arm64")]:
        return {}
    return {"//command_line_option:platforms": str(settings["//command_line_option:host_platform"])}

_native = transition(
    implementation = _native_impl,
    inputs = ["//command_line_option:host_platform", "//command_line_option:platforms"],
    outputs = ["//command_line_option:platforms"],
)

cuda_fatbin = rule(
    implementation = _cuda_fatbin_impl,
    cfg = _native,
    attrs = {
        "copts": attr.string_list(doc = "More options for nvcc."),
        "hdrs": attr.label_list(allow_files = [".h", ".cuh"], doc = "What src includes."),
        "src": attr.label(allow_single_file = [".cu"], mandatory = True),
        "_cc_toolchain": attr.label(default = Label("@bazel_tools//tools/cpp:current_cc_toolchain")),
    },
    toolchains = [_CUDA_TOOLCHAIN] + use_cpp_toolchain(),
)
