package(default_visibility = ["//visibility:public"])

alias(
    name = "gpuci",
    actual = "bin/gpuci",
)

[alias(
    name = program.removeprefix("bin/gpuci-"),
    actual = program,
) for program in glob(["bin/gpuci-*"])]
