load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

ROOT = "external/%{repository}/"

TARGET = "%{target}"

GCC = "lib/gcc/%{target}/%{version}/"

SYSROOT = "%{target}/sysroot/"

C_INCLUDES = [
    ROOT + GCC + "include",
    ROOT + GCC + "include-fixed",
    ROOT + SYSROOT + "usr/include",
]

CXX_INCLUDES = [ROOT + GCC + "include/c++" + folder for folder in [
    "",
    "/" + TARGET,
    "/backward",
]]

exports_files(glob(["bin/*"]))

filegroup(
    name = "programs",
    srcs = ["lib/libzstd.so.1"] + glob([
        "bin/*",
        "libexec/**",
        TARGET + "/bin/*",
        TARGET + "/lib/*",
    ]),
)

filegroup(
    name = "compiler_files",
    srcs = [":programs"] + glob([
        GCC + "include*/**",
        SYSROOT + "usr/include/**",
    ]),
)

filegroup(
    name = "linker_files",
    srcs = [":programs"] + glob([
        GCC + "*",
        SYSROOT + "lib/*",
    ]),
)

filegroup(
    name = "all_files",
    srcs = [
        ":compiler_files",
        ":linker_files",
    ],
)

cc_toolchain_config(
    name = "config",
    abi_libc_version = "glibc_2.17",
    abi_version = "gcc",
    builtin_sysroot = ROOT + SYSROOT.rstrip("/"),
    # The default mode optimises, so tests and releases share one set of outputs.
    compile_flags = [
        "-O2",
        "-Wall",
        "-fstack-protector",
        "-fno-omit-frame-pointer",
    ],
    compiler = "gcc",
    coverage_compile_flags = ["--coverage"],
    coverage_link_flags = ["--coverage"],
    cpu = "%{bazel_cpu}",
    cxx_builtin_include_directories = C_INCLUDES,
    cxx_flags = ["-std=c++17"] + ["-isystem" + folder for folder in CXX_INCLUDES],
    dbg_compile_flags = [
        "-O0",
        "-g",
    ],
    host_system_name = TARGET,
    # GCC's own runtimes are linked in, so a binary needs only glibc.
    link_flags = [
        "-no-canonical-prefixes",
        "-fno-use-linker-plugin",
        "-static-libgcc",
        "-static-libasan",
        "-static-libubsan",
        "-Wl,-z,relro",
    ],
    link_libs = [
        "-l:libstdc++.a",
        "-lm",
    ],
    opt_compile_flags = ["-DNDEBUG"],
    target_libc = "glibc_2.17",
    target_system_name = TARGET,
    tool_paths = {
        name: "bin/{}-{}".format(TARGET, name)
        for name in [
            "ar",
            "cpp",
            "gcc",
            "gcov",
            "llvm-cov",  # Required by the rule, and never run.
            "nm",
            "objcopy",
            "objdump",
            "strip",
        ]
    } | {"ld": TARGET + "/bin/ld"},
    toolchain_identifier = "gpuci-gcc-%{version}",
    # Left to itself GCC finds its headers from the path that it was started by, which some remote
    # workers make absolute. Bazel then rejects them.
    unfiltered_compile_flags = ["-nostdinc"] + ["-isystem" + folder for folder in C_INCLUDES] + [
        "-no-canonical-prefixes",
        "-fno-canonical-system-headers",
        "-Wno-builtin-macro-redefined",
        "-D__DATE__=\"redacted\"",
        "-D__TIME__=\"redacted\"",
        "-D__TIMESTAMP__=\"redacted\"",
    ],
)

cc_toolchain(
    name = "gcc",
    all_files = ":all_files",
    ar_files = ":programs",
    as_files = ":compiler_files",
    compiler_files = ":compiler_files",
    dwp_files = ":programs",
    linker_files = ":linker_files",
    objcopy_files = ":programs",
    strip_files = ":programs",
    supports_param_files = True,
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    exec_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    target_compatible_with = [
        "@platforms//cpu:%{cpu}",
        "@platforms//os:linux",
    ],
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
