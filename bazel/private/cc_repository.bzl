"""The environment's GCC, binutils and glibc 2.17 as a C and C++ toolchain."""

load(":environment.bzl", "CACHE_VARIABLES", "create_environment", "environment_prefix", "link_files")

# For each processor, glibc's dynamic loader and the name that Bazel's C++ rules give the processor.
_LOADERS = {"aarch64": "lib64/ld-linux-aarch64.so.1", "x86_64": "lib64/ld-linux-x86-64.so.2"}
_BAZEL_CPUS = {"aarch64": "aarch64", "x86_64": "k8"}

_PROGRAMS = ["ar", "cpp", "g++", "gcc", "gcov", "ld.bfd", "nm", "objcopy", "objdump", "readelf", "strip"]
_GCC_LIBRARIES = [
    "crtbegin.o",
    "crtbeginS.o",
    "crtbeginT.o",
    "crtend.o",
    "crtendS.o",
    "libasan.a",
    "libasan_preinit.o",
    "libatomic.a",
    "libgcc.a",
    "libgcc_eh.a",
    "libgcc_s.so",
    "libgcc_s.so.1",
    "libgcov.a",
    "libsanitizer.spec",
    "libstdc++.a",
    "libubsan.a",
]
_GLIBC_LIBRARIES = [
    "lib64/libc.so.6",
    "lib64/libdl.so.2",
    "lib64/libm.so.6",
    "lib64/libpthread.so.0",
    "lib64/librt.so.1",
    "usr/lib64/Scrt1.o",
    "usr/lib64/crt1.o",
    "usr/lib64/crti.o",
    "usr/lib64/crtn.o",
    "usr/lib64/libc_nonshared.a",
    "usr/lib64/libdl.so",
    "usr/lib64/libm.so",
    "usr/lib64/libpthread_nonshared.a",
    "usr/lib64/libresolv.so",
    "usr/lib64/librt.so",
    "usr/lib64/libutil.so",
]

def _cc_repository_impl(ctx):
    template = ctx.path(ctx.attr._build_file)
    cpu = ctx.attr.cpu
    target = cpu + "-conda-linux-gnu"
    prefix = create_environment(ctx, ctx.attr.environment) if ctx.attr.environment else environment_prefix(ctx)
    version = ctx.path("{}/libexec/gcc/{}".format(prefix, target)).readdir()[0].basename
    gcc = "gcc/{}/{}/".format(target, version)
    sysroot = target + "/sysroot/"

    # GCC's `specs` file is left out: all it adds to the built-in specs is an RPATH to the environment.
    link_files(ctx, ["bin/{}-{}".format(target, name) for name in _PROGRAMS], prefix)
    link_files(ctx, [target + "/bin/as", "lib/libzstd.so.1"], prefix)
    link_files(ctx, ["libexec/" + gcc + name for name in ["cc1", "cc1plus", "collect2"]], prefix)
    link_files(ctx, ["lib/" + gcc + name for name in _GCC_LIBRARIES + ["include", "include-fixed"]], prefix)
    link_files(ctx, [sysroot + "usr/include"], prefix)
    for path in _GLIBC_LIBRARIES + [_LOADERS[cpu]]:
        ctx.symlink(prefix + "/" + sysroot + path, sysroot + "lib/" + path.rpartition("/")[2])

    # Unlike `ld`, `ld.bfd` does not have the environment's path written into it.
    ctx.symlink("{}/bin/{}-ld.bfd".format(prefix, target), target + "/bin/ld")

    # On a remote worker `as` and `ld` are copies, not links into bin/, and look for libzstd beside themselves.
    ctx.symlink(prefix + "/lib/libzstd.so.1", target + "/lib/libzstd.so.1")

    # The linker applies the sysroot to a script's absolute paths only if the script's real path is
    # inside it, which in a sandbox it is not.
    for name in ["libc.so", "libpthread.so"]:
        script = ctx.read(prefix + "/" + sysroot + "usr/lib64/" + name)
        ctx.file(sysroot + "lib/" + name, script.replace("/usr/lib64/", "").replace("/lib64/", "").replace("/lib/", ""), executable = False)

    substitutions = {
        "%{bazel_cpu}": _BAZEL_CPUS[cpu],
        "%{cpu}": cpu,
        "%{repository}": ctx.name,
        "%{target}": target,
        "%{version}": version,
    }
    ctx.template("BUILD.bazel", template, substitutions, executable = False)

cc_repository = repository_rule(
    implementation = _cc_repository_impl,
    doc = "Exposes `:toolchain`, and binutils as `bin/CPU-conda-linux-gnu-*`.",
    attrs = {
        "cpu": attr.string(default = "x86_64", values = _LOADERS.keys(), doc = "The processor to compile for."),
        "environment": attr.label(doc = "The file that pins the compiler, if it is not environment.yml."),
        "_build_file": attr.label(default = ":cc.BUILD"),
    },
    environ = CACHE_VARIABLES,
)
