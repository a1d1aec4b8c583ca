"""Builds targets for another platform, in an output folder of their own.

The targets declared here are tagged `manual`, so `//...` neither fetches nor runs a cross compiler.
"""

def _to_platform_impl(_settings, attr):
    return {"//command_line_option:platforms": str(attr.platform)}

_to_platform = transition(
    implementation = _to_platform_impl,
    inputs = [],
    outputs = ["//command_line_option:platforms"],
)

def _for_platform_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files.target), runfiles = ctx.runfiles(ctx.files.target))]

_for_platform = rule(
    implementation = _for_platform_impl,
    attrs = {
        "platform": attr.label(mandatory = True),
        "target": attr.label(mandatory = True, allow_files = True, cfg = _to_platform),
    },
)

def for_platform(name, target, platform, **kwargs):
    """Declares a target whose files are those of `target`, built for `platform`."""
    _for_platform(name = name, target = target, platform = platform, tags = ["manual"], **kwargs)

def cross_files(name, files, platform):
    """Builds the files of an archive for a platform.

    Args:
      name: the prefix of the targets that this declares.
      files: each target's path in the archive.
      platform: the label of a platform, or None for this machine's.

    Returns:
      The same paths, keyed by the targets for that platform.
    """
    if not platform:
        return files
    result = {}
    for index, (target, path) in enumerate(files.items()):
        built = "%s_%d" % (name, index)
        for_platform(name = built, target = target, platform = platform)
        result[built] = path
    return result
