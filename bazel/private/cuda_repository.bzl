"""The environment's CUDA toolkit: the compiler, the disassembler, and the driver's headers and stubs."""

load(":environment.bzl", "environment_prefix", "link_files")

_PROGRAMS = ["crt", "cudafe++", "cuobjdump", "fatbinary", "nvcc", "nvcc.profile", "nvdisasm", "nvlink", "ptxas"]
_TARGET = "targets/x86_64-linux/"

def _cuda_repository_impl(ctx):
    template = ctx.path(ctx.attr._build_file)
    prefix = environment_prefix(ctx)
    link_files(ctx, ["bin/" + name for name in _PROGRAMS])
    link_files(ctx, [_TARGET + name for name in ["include", "nvvm/bin", "nvvm/libdevice"]])
    link_files(ctx, ["lib/libgcc_s.so.1"])

    # Under the names that the loader looks for.
    for name in ["libcuda.so", "libnvidia-ml.so"]:
        ctx.symlink(prefix + "/" + _TARGET + "lib/stubs/" + name, "stubs/" + name + ".1")

    # A folder of their own, so that a driver API program does not depend on the toolkit's 1,800 headers.
    for name in ["cuda.h", "cudaTypedefs.h", "nvml.h"]:
        ctx.symlink(prefix + "/" + _TARGET + "include/" + name, "include/" + name)

    ctx.template("BUILD.bazel", template, {"%{cuda}": str(Label("//bazel/cuda")).rpartition(":")[0]}, executable = False)

cuda_repository = repository_rule(
    implementation = _cuda_repository_impl,
    doc = "Exposes the targets of cuda.BUILD.",
    attrs = {"_build_file": attr.label(default = ":cuda.BUILD")},
)
