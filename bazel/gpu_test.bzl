"""The macro that gives a test its GPU group; see docs/bazel.md.

A rules file from gpuci-ruler holds the same macro, with its own rules as the default.
"""

load("//internal/testrun/rulegen/format:macro.bzl", _gpu_test = "gpu_test", _gpu_test_attrs = "gpu_test_attrs")

gpu_test = _gpu_test
gpu_test_attrs = _gpu_test_attrs
