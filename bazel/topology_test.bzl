"""The macro that makes a job file of gpuci-topology a test; see docs/check-job.md."""

# The release archive holds this file too, so it may load only what is there.
load("//bazel/private:cpu_rules.bzl", "cpu_rules")
load(":gpu_test.bzl", "gpu_test")

def _quote(file):
    return "'./%s'" % file.short_path.replace("'", "'\\''")

def _job_test_impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    command = [_quote(ctx.executable._tool), "check", _quote(ctx.file.job)] + (["--strict"] if ctx.attr.strict else [])
    ctx.actions.write(script, '#!/bin/sh\nexec %s "$@"\n' % " ".join(command), is_executable = True)
    runfiles = ctx.runfiles([ctx.executable._tool, ctx.file.job] + ctx.files.data)
    return [DefaultInfo(executable = script, runfiles = runfiles), RunEnvironmentInfo(environment = ctx.attr.env)]

_job_test = rule(
    implementation = _job_test_impl,
    test = True,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "env": attr.string_dict(),
        "job": attr.label(allow_single_file = True, mandatory = True),
        "strict": attr.bool(),
        "_tool": attr.label(default = Label("//tools/topology"), allow_single_file = True, executable = True, cfg = "target"),
    },
)

def topology_test(name, job, data = [], strict = False, size = "small", **kwargs):
    """Declares a test that runs `gpuci-topology check` on a job file, and needs no GPU.

    Args:
      name: the test's name.
      job: the YAML or JSON job file.
      data: the files that it names: saved matrices, environment dumps, tables.
      strict: whether a warning fails the test too.
      size: as for any test.
      **kwargs: other attributes of a test; `args` are further flags of `check`.
    """
    gpu_test(_job_test, name = name, rules = cpu_rules(name), job = job, data = data, strict = strict, size = size, **kwargs)
