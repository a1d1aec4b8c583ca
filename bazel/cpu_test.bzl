"""This repository's own tests, which use private simulated cards or none, and so run in the cpu group."""

load("@io_bazel_rules_go//go:def.bzl", "go_test")
load("//bazel/private:cpu_rules.bzl", "cpu_rules")
load(":gpu_test.bzl", "gpu_test")

def cpu_test(rule, name, **kwargs):
    """Declares a test that reserves no GPU under --config=gpu.

    Args:
      rule: any test rule.
      name: the test's name.
      **kwargs: the rule's attributes.
    """
    gpu_test(rule, name = name, rules = cpu_rules(name), **kwargs)

def go_cpu_test(name, **kwargs):
    """A go_test in the cpu group. Gazelle writes this in place of go_test."""
    cpu_test(go_test, name = name, **kwargs)
