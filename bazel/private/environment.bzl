"""The conda environment of environment.yml, which every other repository takes its files from."""

# The variables that say where the cache folder is.
CACHE_VARIABLES = ["GPUCI_CACHE_DIR", "HOME", "XDG_CACHE_HOME"]

_PREFIX_FILE = Label("@gpuci_environment//:prefix.txt")
_SCRIPT = Label("//bazel:environment.sh")

def execute(ctx, arguments, **kwargs):
    """Runs a command that must succeed.

    Args:
      ctx: the repository context.
      arguments: the command.
      **kwargs: passed to `ctx.execute`.

    Returns:
      The command's standard output.
    """
    result = ctx.execute(arguments, timeout = 3600, **kwargs)
    if result.return_code != 0:
        fail("{} failed with status {}:\n{}{}".format(
            " ".join([str(argument) for argument in arguments]),
            result.return_code,
            result.stdout,
            result.stderr,
        ))
    return result.stdout

def create_environment(ctx, file):
    """Creates the environment that a file describes, unless it exists.

    Args:
      ctx: the repository context.
      file: the label of an environment file.

    Returns:
      The environment's folder.
    """
    ctx.watch(file)
    prefix = execute(ctx, [ctx.path(_SCRIPT), ctx.path(file)]).strip()

    # Reading the marker makes Bazel notice when someone has emptied the cache.
    ctx.watch(prefix + "/.complete")
    return prefix

def environment_prefix(ctx):
    """Returns the environment's folder, and makes the calling repository depend on it."""
    return ctx.read(_PREFIX_FILE)

def link_files(ctx, paths, prefix = None):
    """Makes files and folders of the environment appear at the same paths in this repository.

    Args:
      ctx: the repository context.
      paths: paths relative to the environment.
      prefix: the environment's folder, if it is not that of environment.yml.
    """
    prefix = prefix or environment_prefix(ctx)
    for path in paths:
        source = ctx.path(prefix + "/" + path)
        if not source.exists:
            fail("{} is missing: the environment is damaged; delete {} and build again".format(source, prefix))
        ctx.symlink(source, path)

# Programs that tests drive. They need the rest of the environment, so they run only on this machine.
_PROGRAMS = ["bazel", "cmake", "ctest", "pytest", "python3"]

def _environment_repository_impl(ctx):
    prefix = create_environment(ctx, ctx.attr._file)
    ctx.file("prefix.txt", prefix, executable = False)
    ctx.file("prefix.bzl", "PREFIX = {}\n".format(repr(prefix)), executable = False)
    for program in _PROGRAMS:
        ctx.symlink(prefix + "/bin/" + program, "bin/" + program)
    ctx.symlink(prefix + "/go/LICENSE", "go/LICENSE")
    ctx.file("BUILD.bazel", 'exports_files(glob(["*/*"]))\n', executable = False)

environment_repository = repository_rule(
    implementation = _environment_repository_impl,
    doc = "Creates the environment if the launcher has not, and exposes `bin/{bazel,cmake,ctest,pytest,python3}`.",
    attrs = {"_file": attr.label(default = "//:environment.yml")},
    environ = CACHE_VARIABLES,
)
