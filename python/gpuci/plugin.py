"""The plugin's entry point: its options, marker and fixture. Without --gpuci it loads nothing more.

A run has three kinds of process. The controller is the pytest that the user started; it prints and
writes all that pytest does. The workers are pytest-xdist's: each collects once and runs many tests.
The engine is the gpuci program, which makes every decision: which worker runs what and when, what
is leased, what is run again alone, and what is learnt.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Generator
from importlib import metadata

import pytest

from gpuci import Budget

# Tells a worker what it is before it loads conftest.py files; xdist only says so afterwards.
WORKER_VARIABLE = "GPUCI_PYTEST_WORKER"
OLDEST_PYTHON = (3, 9)
OLDEST = {"pytest": (7, 0), "pytest-xdist": (3, 5)}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpuci", "sharing GPUs between tests")
    group.addoption("--gpuci", action="store_true", help="run tests in parallel, as many as fit in GPU memory")
    group.addoption(
        "--gpuci-jobs",
        type=_positive,
        metavar="N",
        help="the most workers (default: -n, or else one for each core, at least 4 and at most 8 for each GPU)",
    )
    group.addoption("--gpuci-cache", metavar="DIR", help="where gpuci keeps what it learns (default: .gpuci_cache)")
    group.addoption(
        "--gpuci-args",
        metavar="FLAGS",
        default="",
        help="more flags of `gpuci test`, such as --gpuci-args='--shard 1/4 --output-dir out'",
    )


def _positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Takes a lease before the first conftest.py is imported, since that may already use a GPU."""
    options = early_config.known_args_namespace
    is_worker = os.environ.pop(WORKER_VARIABLE, None)
    if options.gpuci and not is_worker and not (options.help or options.version or _turned_off()):
        _check_requirements(early_config)
        from gpuci.controller import Controller

        # pytest-cov reads this now, to decide whether it must combine the workers' data.
        options.distload = True
        early_config.pluginmanager.register(Controller(early_config), "gpuci-controller")
    elif is_worker:
        # Otherwise pytest-cov would leave two tracers running.
        options.distload = True
    yield


def _turned_off() -> bool:
    return os.environ.get("GPUCI_DISABLE", "").strip().lower() in ("1", "true", "yes", "on")


def _check_requirements(config: pytest.Config) -> None:
    if sys.version_info[:2] < OLDEST_PYTHON:
        raise pytest.UsageError("gpuci needs Python {}.{} or later".format(*OLDEST_PYTHON))
    for package, oldest in OLDEST.items():
        wanted = f"{package}>={oldest[0]}.{oldest[1]}"
        try:
            found = metadata.version(package)
        except metadata.PackageNotFoundError:
            raise pytest.UsageError(f"gpuci needs {package}: pip install '{wanted}'") from None
        if tuple(map(int, re.findall(r"\d+", found)[:2])) < oldest:
            raise pytest.UsageError(f"{package} {found} is too old for gpuci: pip install '{wanted}'")
    if not hasattr(config.known_args_namespace, "numprocesses"):
        raise pytest.UsageError("gpuci needs pytest-xdist, which is installed but not loaded: add -p xdist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpuci(memory=None, gpus=None, exclusive=False): overrule what gpuci has learnt about a test. memory is for "
        "each card, in MiB or like '9GiB'; gpus is a number or 'all'; exclusive keeps other tests off its cards.",
    )
    if "gpuci" in getattr(config, "workerinput", {}):
        from gpuci.worker import Worker

        config.pluginmanager.register(Worker(config), "gpuci-worker")


@pytest.fixture(scope="session")
def gpuci_budget(pytestconfig: pytest.Config) -> Budget:
    """The running test's GPU memory, as `mib` and as a `fraction` of the card, for engines that size themselves."""
    worker = pytestconfig.pluginmanager.get_plugin("gpuci-worker")
    return worker.budget if worker else Budget()
