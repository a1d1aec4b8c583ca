load(":cases.bzl", "CASES")
load(":gpu_rules.bzl", "gpu_test")
load(":prebuilt.bzl", "prebuilt_test")

[gpu_test(
    prebuilt_test,
    name = name,
    size = "small",
    args = command.split(" ")[1:],
    cpus = 0.1,
    program = "example-" + command.split(" ")[0],
) for name, command in CASES.items()]
