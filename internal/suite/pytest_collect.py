"""A pytest plugin that writes what was collected as JSON, whatever the user's output options."""

import json
import os

_config = None
_modules = []


def pytest_configure(config):
    global _config
    _config = config


def pytest_exception_interact(node):
    """Keeps a file that fails to import, so that it runs and shows as a failure."""
    _modules.append({"id": node.nodeid, "file": str(node.fspath)})


def pytest_collectreport(report):
    """Keeps a file that skips itself as a whole, so that it shows as skipped."""
    if report.skipped:
        name = report.nodeid.split("::")[0]
        _modules.append({"id": report.nodeid, "file": os.path.join(str(_config.rootdir), name)})


def pytest_collection_finish(session):
    items = [{"id": item.nodeid, "file": str(item.fspath)} for item in session.items]
    ini = getattr(_config, "inipath", None) or getattr(_config, "inifile", None)
    with open(os.environ["GPUCI_PYTEST_LISTING"], "w", encoding="utf-8") as out:
        json.dump({"root": str(_config.rootdir), "ini": str(ini or ""), "items": items + _modules}, out)
