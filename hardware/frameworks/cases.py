"""Runs one test of a framework on the GPU: cases.py torch|jax NAME [DEVICE].

Without a NAME it prints the tests' names, or exits with 77 if the framework or its GPU is missing.
"""

import importlib
import importlib.util
import os
import sys

ABSENT = 77


def main(framework: str, name: str = "", device: str = "cuda") -> int:
    if importlib.util.find_spec(framework) is None:
        print(f"{framework} is not installed", file=sys.stderr)
        return ABSENT
    if not name:
        # A test gets this setting from gpuci.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    cases = importlib.import_module(f"{framework}_cases")
    version = f"{framework} {importlib.import_module(framework).__version__}"
    if name:
        cases.run(getattr(cases, f"test_{name}"), device)
        return 0
    if not cases.warm_up(device):
        print(f"{version} finds no GPU", file=sys.stderr)
        return ABSENT
    print(*(name.removeprefix("test_") for name in vars(cases) if name.startswith("test_")))
    print(version, file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
