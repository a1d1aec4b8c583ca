"""A pytest plugin that writes what was collected as JSON, whatever the user's output options."""

from __future__ import annotations

import json
import os

import pytest


class Listing:
    """Gathers the tests, and the files that yield none but must still show in the results."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._modules: list[dict[str, str]] = []

    def pytest_exception_interact(self, node: pytest.Collector) -> None:
        """Keeps a file that fails to import, so that it runs and shows as a failure."""
        self._modules.append({"id": node.nodeid, "file": str(node.fspath)})

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Keeps a file that skips itself as a whole, so that it shows as skipped."""
        if report.skipped:
            name = report.nodeid.split("::")[0]
            self._modules.append({"id": report.nodeid, "file": str(self._config.rootpath / name)})

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        items = [{"id": item.nodeid, "file": str(item.fspath)} for item in session.items]
        listing = {
            "root": str(self._config.rootpath),
            "ini": str(self._config.inipath or ""),
            "paths": self._config.args,
            "items": items + self._modules,
        }
        with open(os.environ["GPUCI_PYTEST_LISTING"], "w", encoding="utf-8") as out:
            json.dump(listing, out)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Listing(config))
