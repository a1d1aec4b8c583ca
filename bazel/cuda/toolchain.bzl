"""The CUDA toolchain. A rule that runs nvcc asks for `//bazel/cuda:toolchain_type`."""

def _cuda_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        nvcc = ctx.file.compiler,
        files = ctx.attr.compiler_files.files,
    )]

cuda_toolchain = rule(
    implementation = _cuda_toolchain_impl,
    doc = "Provides `nvcc`, and in `files` all that it reads apart from the host's C++ compiler.",
    attrs = {
        "compiler": attr.label(mandatory = True, allow_single_file = True),
        "compiler_files": attr.label(mandatory = True),
    },
)
