"""What a release holds."""

# Each program's label, and its path in an archive. The wrapper is a small file of its own, since it
# is an input of every Bazel test.
TOOLS = {
    "//tools/gpuci": "bin/gpuci",
    "//tools/wrapper": "bin/gpuci-wrapper",
}

# The other programs are hard links to gpuci, which tells from its name which one to be.
LINKS = {"bin/gpuci-" + tool: "bin/gpuci" for tool in ["bench", "profiler", "ruler", "runner", "topology"]}

# These make an archive a Bazel module, in which the macros and the programs have their usual labels.
MODULE_FILES = {
    "//bazel:topology_test.bzl": "bazel/topology_test.bzl",
    "//bazel/private:cpu_rules.bzl": "bazel/private/cpu_rules.bzl",
    "//bazel/release:module/macro.BUILD": "bazel/BUILD.bazel",
    "//bazel/release:module/module.bazel": "MODULE.bazel",
    "//bazel/release:module/root.BUILD": "BUILD.bazel",
    "//bazel/release:module/tool.BUILD": "tools/gpuci/BUILD.bazel",
    "//internal/testrun/rulegen/format:macro.bzl": "bazel/gpu_test.bzl",
}

MODULE_LINKS = {"bazel/private/BUILD.bazel": "bazel/BUILD.bazel"} | {
    "tools/%s/BUILD.bazel" % path.removeprefix("bin/gpuci-"): "tools/gpuci/BUILD.bazel"
    for path in LINKS.keys() + ["bin/gpuci-wrapper"]
}
