"""Links a program against a library of the NVIDIA driver, on a machine without the driver."""

_NM = Label("@gpuci_cc//:bin/x86_64-conda-linux-gnu-nm")

def driver_stub(name, soname):
    """Declares a C library for one of the toolkit's stubs.

    The toolkit's stubs are for x86-64. For arm64, a stub is compiled from their list of functions.

    Args:
      name: the library.
      soname: the name that the loader looks for, and the stub's name in the folder `stubs`.
    """
    toolkit, compiled = "stubs/" + soname, "compiled/" + soname
    native.genrule(
        name = name + "_functions",
        srcs = [toolkit, _NM, Label("@gpuci_cc//:programs")],
        outs = [name + "_functions.c"],
        cmd = "$(location %s) -D --defined-only $(location %s) | sed -n 's/.* T \\([^_].*\\)/void \\1(void) {}/p' >$@" % (_NM, toolkit),
    )
    native.cc_binary(
        name = compiled,
        srcs = [name + "_functions.c"],
        linkopts = ["-Wl,-soname," + soname],
        linkshared = True,
    )
    stubs = {"@platforms//cpu:aarch64": compiled, "//conditions:default": toolkit}
    native.cc_library(
        name = name,
        additional_linker_inputs = select({cpu: [stub] for cpu, stub in stubs.items()}),
        linkopts = select({cpu: ["$(location %s)" % stub] for cpu, stub in stubs.items()}),
        deps = [":headers"],
    )
