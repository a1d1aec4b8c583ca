"""What a release holds."""

# Each program's label, and its path in an archive. The wrapper is a small file of its own, since it
# is an input of every Bazel test.
TOOLS = {
    "//tools/gpuci": "bin/gpuci",
    "//tools/wrapper": "bin/gpuci-wrapper",
}

# The other programs are hard links to gpuci, which tells from its name which one to be.
LINKS = {"bin/gpuci-" + tool: "bin/gpuci" for tool in ["bench", "profiler", "ruler", "runner", "topology"]}
