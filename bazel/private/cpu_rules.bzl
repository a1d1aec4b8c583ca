"""Rules for a test that is known to need no GPU. The release archive holds this file."""

def cpu_rules(name):
    """Returns the `rules` with which `gpu_test` puts this package's test `name` in the cpu group."""
    label = "//%s:%s" % (native.package_name(), name)
    return {"card_memory_mib": 0, "tests": {label: {"gpus": 0, "group": "cpu", "memory_mib": 0}}, "version": 1}
