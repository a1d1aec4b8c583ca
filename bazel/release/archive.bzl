"""Archives whose bytes depend only on their contents."""

def _archive_impl(ctx):
    arguments = ctx.actions.args().add(ctx.outputs.out)
    inputs = []
    paths = {}
    for target, path in ctx.attr.files.items():
        files = target.files.to_list()
        if not files or (len(files) > 1 and not path.endswith("/")):
            fail("%s has %d files, and cannot be stored as %r" % (target.label, len(files), path))
        for file in files:
            name = path + file.basename if path.endswith("/") else path
            arguments.add(name).add(file)
            paths[name] = file
        inputs += files
    for link, name in ctx.attr.links.items():
        if name not in paths:
            fail("%r is a link to %r, which is not in the archive" % (link, name))
        arguments.add(link).add(paths[name])
    ctx.actions.run(
        executable = ctx.executable._pack,
        arguments = [arguments],
        inputs = inputs,
        outputs = [ctx.outputs.out],
        mnemonic = "Archive",
        progress_message = "Packing %{output}",
    )

archive = rule(
    implementation = _archive_impl,
    doc = "Writes a reproducible .tar.gz or .zip, by the name of `out`.",
    attrs = {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Each target's path in the archive. A path that ends in a slash is a folder for all its files.",
        ),
        "links": attr.string_dict(doc = "Hard links: the path of each, and the path of the file that it stands for."),
        "out": attr.output(mandatory = True),
        # Host and target are the same machine; "exec" would build Go's standard library again.
        "_pack": attr.label(default = "//bazel/release/pack", executable = True, cfg = "target"),
    },
)
