"""A macro that makes a test for each backend, as xla_test and jax_multiplatform_test do."""

load("@gpuci//bazel:gpu_test.bzl", "gpu_test")
load(":gpu_rules.bzl", "GPU_RULES")
load(":script_test.bzl", "script_test")

def backends_test(name, backend_args, **kwargs):
    """Declares NAME_BACKEND for each backend.

    Args:
      name: the start of the tests' names.
      backend_args: each backend's arguments.
      **kwargs: the attributes that they share.
    """
    for backend, args in backend_args.items():
        # gpu_test goes around each test, so that each gets the rule of its own name.
        gpu_test(script_test, name = name + "_" + backend, args = args, rules = GPU_RULES, **kwargs)
