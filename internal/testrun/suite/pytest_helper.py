"""The pytest plugin of `gpuci run --pytest`, which starts a process for each file.

One process lists the tests, with all the job's cards. Each later one runs just its part of that list, so
that selection happens once, and notes any listed test that it skips or does not find.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest
from _pytest.skipping import evaluate_skip_marks


def within_file(nodeid: str) -> str:
    return nodeid.partition("::")[2]


def skips_by_mark(item: pytest.Item) -> bool:
    try:
        return evaluate_skip_marks(item) is not None
    except (Exception, pytest.fail.Exception):  # The test's own run will report that.
        return False


class Listing:
    """Gathers the tests, and the files that yield none but must still show in the results."""

    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._config, self._folder = config, folder
        self._modules: list[dict[str, object]] = []
        self._collected = 0

    def pytest_itemcollected(self) -> None:
        self._collected += 1

    def pytest_exception_interact(self, node: pytest.Collector) -> None:
        """Keeps a file that fails to import, so that it runs and shows as a failure."""
        self._modules.append({"id": node.nodeid, "file": str(node.fspath), "module": True})

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Keeps a file that skips itself as a whole, so that it shows as skipped."""
        if report.skipped:
            file = self._config.rootpath / report.nodeid.split("::")[0]
            self._modules.append({"id": report.nodeid, "file": str(file), "module": True, "skips": True})

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        option = self._config.option
        listing = {
            "root": str(self._config.rootpath),
            "ini": str(self._config.inipath or ""),
            "paths": self._config.args,
            "items": [self._describe(item) for item in session.items] + self._modules,
            "filtered": len(session.items) < self._collected or getattr(option, "lf", False),
            "coverage": bool(getattr(option, "cov_source", None)) and not option.no_cov,
            "junit": bool(getattr(option, "xmlpath", None)),
        }
        (self._folder / "listing.json").write_text(json.dumps(listing), encoding="utf-8")

    def _describe(self, item: pytest.Item) -> dict[str, object]:
        marks = item.iter_markers("xdist_group")
        groups = [str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks]
        return {"id": item.nodeid, "file": str(item.fspath), "groups": groups, "skips": skips_by_mark(item)}


class Part:
    """Runs the listed tests of one file, whatever hooks would now select from that file alone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        listed = json.loads((folder / "part.json").read_text(encoding="utf-8"))
        self._listed = dict.fromkeys(within_file(item["id"]) for item in listed if not item["module"])
        self._may_skip = {within_file(item["id"]) for item in listed if item["skips"]}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        collected = list(items)
        yield
        found: dict[str, list[pytest.Item]] = {}
        for item in dict.fromkeys(items + collected):
            found.setdefault(within_file(item.nodeid), []).append(item)
        missing = [name for name in self._listed if name not in found]
        if missing:
            self._note_omission(f"did not collect {missing[0]}")
        elif self._listed:
            items[:] = [item for name in self._listed for item in found[name]]

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus == pytest.ExitCode.USAGE_ERROR and self._listed:  # It was given a node ID that it lacks.
            self._note_omission(f"did not collect {next(iter(self._listed))}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = within_file(report.nodeid)
        if report.skipped and not hasattr(report, "wasxfail") and name not in self._may_skip:
            self._note_omission(f"skipped {name}")

    def _note_omission(self, what: str) -> None:
        (self._folder / "omission.txt").write_text(what, encoding="utf-8", errors="replace")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    folder = Path(os.environ["GPUCI_PYTEST_FOLDER"])
    if (shared := config.option.basetemp) and (folder / "part.json").exists():
        # The configuration names a --basetemp. pytest would empty it under the processes beside this one.
        os.makedirs(shared, exist_ok=True)
        config.option.basetemp = os.path.join(shared, hashlib.sha256(os.fsencode(config.args[-1])).hexdigest()[:8])
    config.pluginmanager.register(Part(folder) if (folder / "part.json").exists() else Listing(config, folder))
