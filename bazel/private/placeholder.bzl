"""Stand-ins for rule sets that Bazel and rules_go load but that this build never uses."""

def _placeholder_impl(ctx):
    for path, rules in ctx.attr.native_rules.items():
        ctx.file(path.rpartition("/")[0] + "/BUILD.bazel", executable = False)
        macros = ["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(name) for name in rules]
        ctx.file(path, "\n".join(macros), executable = False)

placeholder = repository_rule(
    implementation = _placeholder_impl,
    doc = "Writes .bzl files that forward to Bazel's built-in rules.",
    attrs = {"native_rules": attr.string_list_dict(doc = "For each file, the rules it exports.")},
)
