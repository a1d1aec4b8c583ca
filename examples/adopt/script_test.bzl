"""Stands for py_test, cc_test or any other test rule."""

def _script_test_impl(ctx):
    executable = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = executable, target_file = ctx.file.src, is_executable = True)
    return [DefaultInfo(executable = executable), RunEnvironmentInfo(ctx.attr.env)]

script_test = rule(
    implementation = _script_test_impl,
    test = True,
    attrs = {
        "env": attr.string_dict(),
        "src": attr.label(allow_single_file = True),
    },
)
