"""The licences of the Go modules that are linked into a release."""

load("@io_bazel_rules_go//go:def.bzl", "GoArchive")

def _go_licenses_impl(ctx):
    linked = {
        package.label.workspace_name: package.importpath
        for binary in ctx.attr.binaries
        for package in binary[GoArchive].transitive.to_list()
        if package.label.workspace_name != ctx.label.workspace_name
    }
    outputs = []
    for target in ctx.attr.texts:
        linked.pop(target.label.workspace_name, None)
        for file in target.files.to_list():
            output = ctx.actions.declare_file("%s/%s.%s" % (ctx.label.name, target.label.workspace_name, file.basename))
            ctx.actions.symlink(output = output, target_file = file)
            outputs.append(output)
    for repository, package in linked.items():
        fail('the release links %s: add "@%s//:license" to texts' % (package, repository))
    return [DefaultInfo(files = depset(outputs))]

go_licenses = rule(
    implementation = _go_licenses_impl,
    doc = "Names each licence after its repository, and fails if a linked module's is missing.",
    attrs = {
        "binaries": attr.label_list(providers = [GoArchive]),
        "texts": attr.label_list(allow_files = True),
    },
)
