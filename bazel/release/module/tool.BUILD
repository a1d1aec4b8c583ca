# The program's label in the source repository.
alias(
    name = package_name().removeprefix("tools/"),
    actual = "//:" + package_name().removeprefix("tools/"),
    visibility = ["//visibility:public"],
)
