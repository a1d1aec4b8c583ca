"""A test rule for the demo's temporary workspace, which has no compiler."""

def _prebuilt_test(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file.program, is_executable = True)
    return [DefaultInfo(executable = link), RunEnvironmentInfo(ctx.attr.env)]

prebuilt_test = rule(
    implementation = _prebuilt_test,
    attrs = {
        "env": attr.string_dict(),
        "program": attr.label(allow_single_file = True),
    },
    test = True,
)
