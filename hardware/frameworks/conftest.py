"""Leaves out the tests of each framework that is not installed."""

from importlib.util import find_spec

collect_ignore = [f"test_{name}.py" for name in ("torch", "jax", "numba") if find_spec(name) is None]
