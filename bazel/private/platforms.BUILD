# The properties do nothing in a local build. docs/remote.md covers a farm with other names.
platform(
    name = "default",
    constraint_values = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    exec_properties = {
        "pool": "default",
        # For a test that the gpu_test macro did not route: nobody has measured it.
        "test.pool": "gpu-exclusive",
    },
    visibility = ["//visibility:public"],
)
