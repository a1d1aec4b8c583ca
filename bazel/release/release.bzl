"""The release archive for Linux."""

load("//bazel/cross:defs.bzl", "cross_files")
load(":archive.bzl", "archive")
load(":tools.bzl", "LINKS", "MODULE_FILES", "MODULE_LINKS", "TOOLS")

def release(name, out, platform = None):
    """Declares an archive of the tools and their licences.

    Args:
      name: the target.
      out: the .tar.gz file.
      platform: what to build the tools for, if not this machine. The target is then `manual`.
    """
    archive(
        name = name,
        out = out,
        files = cross_files(name, TOOLS, platform) | MODULE_FILES | {
            "//:LICENSE": "share/doc/gpuci/",
            "//:licenses": "share/doc/gpuci/licenses/",
        },
        links = LINKS | MODULE_LINKS,
        tags = ["manual"] if platform else [],
        visibility = ["//visibility:public"],
    )
