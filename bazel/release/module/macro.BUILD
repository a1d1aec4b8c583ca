exports_files(["gpu_test.bzl"])
