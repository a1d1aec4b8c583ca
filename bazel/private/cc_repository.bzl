"""The environment's GCC, binutils and glibc 2.17 as a C and C++ toolchain."""

load(":environment.bzl", "environment_prefix", "link_files")

_TARGET = "x86_64-conda-linux-gnu"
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
    "lib64/ld-linux-x86-64.so.2",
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
    prefix = environment_prefix(ctx)
    version = ctx.path("{}/libexec/gcc/{}".format(prefix, _TARGET)).readdir()[0].basename
    gcc = "gcc/{}/{}/".format(_TARGET, version)
    sysroot = _TARGET + "/sysroot/"

    # GCC's `specs` file is left out: all it adds to the built-in specs is an RPATH to the environment.
    link_files(ctx, ["bin/{}-{}".format(_TARGET, name) for name in _PROGRAMS])
    link_files(ctx, [_TARGET + "/bin/as", "lib/libzstd.so.1"])
    link_files(ctx, ["libexec/" + gcc + name for name in ["cc1", "cc1plus", "collect2"]])
    link_files(ctx, ["lib/" + gcc + name for name in _GCC_LIBRARIES + ["include", "include-fixed"]])
    link_files(ctx, [sysroot + "usr/include"])
    for path in _GLIBC_LIBRARIES:
        ctx.symlink(prefix + "/" + sysroot + path, sysroot + "lib/" + path.rpartition("/")[2])

    # Unlike `ld`, `ld.bfd` does not have the environment's path written into it.
    ctx.symlink("{}/bin/{}-ld.bfd".format(prefix, _TARGET), _TARGET + "/bin/ld")

    # On a remote worker `as` and `ld` are copies, not links into bin/, and look for libzstd beside themselves.
    ctx.symlink(prefix + "/lib/libzstd.so.1", _TARGET + "/lib/libzstd.so.1")

    # The linker applies the sysroot to a script's absolute paths only if the script's real path is
    # inside it, which in a sandbox it is not.
    for name in ["libc.so", "libpthread.so"]:
        script = ctx.read(prefix + "/" + sysroot + "usr/lib64/" + name)
        ctx.file(sysroot + "lib/" + name, script.replace("/usr/lib64/", "").replace("/lib64/", ""), executable = False)

    ctx.template("BUILD.bazel", template, {"%{repository}": ctx.name, "%{target}": _TARGET, "%{version}": version}, executable = False)

cc_repository = repository_rule(
    implementation = _cc_repository_impl,
    doc = "Exposes `:toolchain`, and binutils as `bin/x86_64-conda-linux-gnu-*`.",
    attrs = {"_build_file": attr.label(default = ":cc.BUILD")},
)
