"""The release for Windows. It needs no C compiler, and is `manual`, so `//...` does not build it."""

load("@io_bazel_rules_go//go:def.bzl", "go_cross_binary")
load(":archive.bzl", "archive")
load(":tools.bzl", "LINKS", "TOOLS")
load(":wheel.bzl", "wheel")

def windows_release(name):
    """Declares the archive dist_NAME and the wheel wheel_NAME.

    Args:
      name: the suffix of the targets.
    """
    programs = {}
    for tool, path in TOOLS.items():
        program = "%s_%s" % (tool.rpartition("/")[2], name)
        go_cross_binary(
            name = program,
            platform = "@io_bazel_rules_go//go/toolchain:windows_amd64",
            tags = ["manual"],
            target = tool,
        )
        programs[program] = path + ".exe"
    archive(
        name = "dist_" + name,
        out = "gpuci-%s.zip" % name,
        files = programs | {
            "//:LICENSE": "share/doc/gpuci/",
            "//:licenses": "share/doc/gpuci/licenses/",
        },
        links = {link + ".exe": path + ".exe" for link, path in LINKS.items()},
        tags = ["manual"],
        visibility = ["//visibility:public"],
    )
    wheel(
        name = "wheel_" + name,
        license_texts = ["//:LICENSE", "//:licenses"],
        platform_tag = "win_amd64",
        program = "gpuci_" + name,
        tags = ["manual"],
        visibility = ["//visibility:public"],
    )
