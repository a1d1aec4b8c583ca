"""Links one library of the simulated driver."""

def driver_library(name, exports, deps):
    native.cc_binary(
        name = name,
        linkopts = [
            "-pthread",
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,-Bsymbolic,--gc-sections,-z,defs",
            # The library's state belongs to the process, and must survive dlclose.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = deps + [exports],
    )
