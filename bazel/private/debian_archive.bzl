"""Rule sets that Debian packages, so that a build needs package registries alone."""

def _debian_archive_impl(ctx):
    attr = ctx.attr
    result = ctx.execute([ctx.path(attr._script), attr.package, attr.version, attr.sha256, ".package"])
    if result.return_code == 0:
        for entry in ctx.path(".package/" + attr.folder).readdir():
            if entry.basename != "WORKSPACE":
                ctx.symlink(entry, entry.basename)
        return

    # buildifier: disable=print
    print("Taking {} from its upstream release, since apt could not supply it:\n{}".format(attr.package, result.stderr))
    ctx.download_and_extract(attr.upstream_url, sha256 = attr.upstream_sha256, stripPrefix = attr.upstream_strip_prefix)

debian_archive = repository_rule(
    implementation = _debian_archive_impl,
    doc = "A folder of a Debian 12 package, or the same release from upstream on other systems.",
    attrs = {
        "folder": attr.string(mandatory = True, doc = "The repository's root inside the package."),
        "package": attr.string(mandatory = True),
        "sha256": attr.string(mandatory = True, doc = "Of the .deb file."),
        "upstream_sha256": attr.string(mandatory = True),
        "upstream_strip_prefix": attr.string(),
        "upstream_url": attr.string(mandatory = True),
        "version": attr.string(mandatory = True),
        "_script": attr.label(default = "//bazel:debian_package.sh"),
    },
)
