load("%{cuda}:stub.bzl", "driver_stub")
load("%{cuda}:toolchain.bzl", "cuda_toolchain")

package(default_visibility = ["//visibility:public"])

exports_files(glob([
    "bin/*",
    "include/*",
    "stubs/*",
]))

# cuda.h and nvml.h.
cc_library(
    name = "headers",
    hdrs = glob(["include/*"]),
    includes = ["include"],
)

# The runtime API's headers as well, such as vector_types.h.
cc_library(
    name = "runtime_headers",
    hdrs = glob([
        "targets/*/include/*",
        "targets/*/include/crt/*",
    ]),
    includes = ["targets/x86_64-linux/include"],
)

# Links against the driver API. The loader finds the real libcuda.so.1 at run time.
driver_stub(
    name = "libcuda",
    soname = "libcuda.so.1",
)

# The same for NVML.
driver_stub(
    name = "libnvidia_ml",
    soname = "libnvidia-ml.so.1",
)

# cuobjdump, and the nvdisasm that it looks for on PATH.
filegroup(
    name = "disassembler",
    srcs = [
        "bin/cuobjdump",
        "bin/nvdisasm",
    ],
)

filegroup(
    name = "compiler_files",
    srcs = glob(
        [
            "bin/**",
            "lib/*",
            "targets/**",
        ],
        exclude = [
            "bin/cuobjdump",
            "bin/nvdisasm",
            "targets/*/include/cub/**",
            "targets/*/include/thrust/**",
        ],
    ),
)

cuda_toolchain(
    name = "nvcc",
    compiler = "bin/nvcc",
    compiler_files = ":compiler_files",
)

toolchain(
    name = "toolchain",
    exec_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    toolchain = ":nvcc",
    toolchain_type = "%{cuda}:toolchain_type",
)
