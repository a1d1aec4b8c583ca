"""Go modules as repositories. The pinned `go` fetches them, so go.mod and go.sum are their only list."""

load(":environment.bzl", "environment_prefix", "execute")

_GO_MOD = Label("//:go.mod")
_GO_SUM = Label("//:go.sum")
_GAZELLE = Label("@gpuci_gazelle//:gazelle")
_GAZELLE_CONFIG = Label("@gpuci_go_modules//:gazelle_config.bzl")

_ROOT_BUILD_FILE = """\
# gazelle:go_naming_convention_external import
# gazelle:exclude **/*_test.go

filegroup(
    name = "license",
    srcs = glob(["LICENSE*", "LICENCE*", "NOTICE*", "_LICENSE*"]),
    visibility = ["//visibility:public"],
)
"""

def _go(ctx, *arguments):
    """Runs `go` on a copy of go.mod and go.sum, and fails if go.sum did not already vouch for the result."""
    sums = ctx.read(_GO_SUM)
    ctx.file(".main/go.mod", ctx.read(_GO_MOD), executable = False)
    ctx.file(".main/go.sum", sums, executable = False)
    goroot = environment_prefix(ctx) + "/go"
    output = execute(
        ctx,
        [goroot + "/bin/go"] + list(arguments),
        working_directory = ".main",
        environment = {
            "CGO_ENABLED": "0",
            "GO111MODULE": "on",
            "GOARCH": "amd64",
            # Gazelle takes far longer to compile than to run, so it is not optimised.
            "GOFLAGS": "-mod=readonly -buildvcs=false -trimpath '-gcflags=all=-N -l -dwarf=false'",
            "GOGC": "400",
            "GOOS": "linux",
            "GOROOT": goroot,
            "GOTOOLCHAIN": "local",
            "GOWORK": "off",
        },
    )
    if ctx.read(".main/go.sum") != sums:
        fail("go.sum lacks a checksum that `go {}` needs; run `go mod tidy`".format(" ".join(arguments)))
    ctx.delete(".main")
    return output

def _repository_name(module):
    """Returns Gazelle's name for a module: github.com/spf13/pflag is com_github_spf13_pflag."""
    host, _, path = module.lower().partition("/")
    words = reversed(host.split(".")) + ([path] if path else [])
    return "".join([char if char.isalnum() else "_" for char in "_".join(words).elems()])

def _go_module_index_impl(ctx):
    required = [entry["Path"] for entry in json.decode(_go(ctx, "mod", "edit", "-json"))["Require"]]
    modules = {_repository_name(module): module for module in required if module != "github.com/bazelbuild/rules_go"}
    ctx.file("BUILD.bazel", executable = False)
    ctx.file("modules.bzl", "MODULES = {}\n".format(json.encode_indent(modules)), executable = False)
    ctx.file("gazelle_config.bzl", "".join([
        "go_repository(name = {}, importpath = {})\n".format(repr(name), repr(module))
        for name, module in modules.items()
    ]), executable = False)

go_module_index = repository_rule(
    implementation = _go_module_index_impl,
    doc = "Lists the requirements of go.mod: for `setup.bzl` in modules.bzl, and for Gazelle in gazelle_config.bzl.",
)

def _gazelle_binary_impl(ctx):
    _go(ctx, "build", "-o", str(ctx.path("gazelle")), "github.com/bazelbuild/bazel-gazelle/cmd/gazelle")
    ctx.file("BUILD.bazel", 'exports_files(["gazelle"])\n', executable = False)

gazelle_binary = repository_rule(
    implementation = _gazelle_binary_impl,
    doc = "Builds the Gazelle of go.mod, which writes the BUILD files of the other modules.",
)

def _add_cgo_directives(ctx):
    for folder, directives in ctx.attr.cgo_directives.items():
        lines = ["package " + folder.rpartition("/")[2], ""]
        lines += ["// #cgo " + directive for directive in directives]
        ctx.file(folder + "/gpuci_cgo.go", "\n".join(lines + ['import "C"', ""]), executable = False)

def _go_module_impl(ctx):
    # Resolving a label can restart this function, so that comes before any work.
    generator = [ctx.path(_GAZELLE), "-repo_config", ctx.path(_GAZELLE_CONFIG)] if ctx.attr.generate_build_files else None
    source = json.decode(_go(ctx, "mod", "download", "-json", ctx.attr.module))["Dir"]
    execute(ctx, ["cp", "-R", "--no-preserve=mode", source + "/.", "."])

    # Module archives carry no permissions.
    execute(ctx, ["find", ".", "-name", "*.sh", "-exec", "chmod", "+x", "{}", "+"])
    if not generator:
        return
    execute(ctx, ["find", ".", "-type", "f", "(", "-name", "BUILD", "-o", "-name", "BUILD.bazel", ")", "-delete"])

    # Gazelle would take the names of other repositories from it.
    ctx.delete("MODULE.bazel")
    _add_cgo_directives(ctx)
    ctx.file("WORKSPACE", executable = False)
    ctx.file("BUILD.bazel", _ROOT_BUILD_FILE, executable = False)
    execute(ctx, generator + [
        "-external=static",
        "-go_naming_convention=import_alias",
        "-go_prefix=" + ctx.attr.module,
        "-proto=disable_global",
        "-repo_root=" + str(ctx.path(".")),
    ])

go_module = repository_rule(
    implementation = _go_module_impl,
    doc = "One module, at the version that go.mod requires.",
    attrs = {
        "cgo_directives": attr.string_list_dict(doc = "Extra #cgo lines for each package folder."),
        "generate_build_files": attr.bool(default = True, doc = "False keeps the module's own."),
        "module": attr.string(mandatory = True),
    },
)
