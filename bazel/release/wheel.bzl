"""The Python wheel: the pytest plugin, and the gpuci program for one platform."""

# The build fails unless the program reports the same.
_VERSION = "0.1.0"

def _wheel_impl(ctx):
    out = ctx.actions.declare_file("gpuci-%s-py3-none-%s.whl" % (_VERSION, ctx.attr.platform_tag))
    info = "gpuci-%s.dist-info/" % _VERSION
    files = {"gpuci/bin/gpuci" + (".exe" if ctx.attr.platform_tag.startswith("win") else ""): ctx.file.program}
    files |= {"gpuci/" + file.basename: file for file in ctx.files._plugin}
    files |= {info + file.basename: file for file in ctx.files._metadata}
    files |= {info + "licenses/" + file.basename: file for file in ctx.files.license_texts}
    arguments = ctx.actions.args().add(out)
    for name, file in files.items():
        arguments.add(name).add(file)
    ctx.actions.run(
        executable = ctx.executable._tool,
        arguments = [arguments],
        inputs = files.values(),
        outputs = [out],
        mnemonic = "Wheel",
        progress_message = "Packing %{output}",
    )
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out]))]

wheel = rule(
    implementation = _wheel_impl,
    doc = "Writes a reproducible gpuci-VERSION-py3-none-PLATFORM_TAG.whl.",
    attrs = {
        "license_texts": attr.label_list(allow_files = True),
        "platform_tag": attr.string(mandatory = True, doc = "Such as manylinux2014_aarch64 or win_amd64."),
        "program": attr.label(mandatory = True, allow_single_file = True, doc = "gpuci, built for that platform."),
        "_metadata": attr.label(default = "//python:metadata"),
        "_plugin": attr.label(default = "//python:plugin"),
        # Host and target are the same machine; "exec" would build Go's standard library again.
        "_tool": attr.label(default = "//bazel/release/pack", executable = True, cfg = "target"),
    },
)
