"""The execution platform.

Bazel names output folders after the platform's label. In a repository of its own, the label is the
same in every workspace, so they can share cached results.
"""

def _platforms_repository_impl(ctx):
    ctx.symlink(ctx.attr._build_file, "BUILD.bazel")

platforms_repository = repository_rule(
    implementation = _platforms_repository_impl,
    doc = "Exposes the targets of platforms.BUILD.",
    attrs = {"_build_file": attr.label(default = ":platforms.BUILD")},
)
