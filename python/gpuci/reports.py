"""Holds a test's reports until the engine says that its verdict is final, then gives them to pytest."""

from __future__ import annotations

import marshal
import sys
import warnings
from typing import Any, Literal

import pytest

# The events of xdist that are calls of pytest's reporting hooks.
REPORTING_EVENTS = ("logstart", "testreport", "logfinish", "warning_recorded")
# How much of a failure's text the engine gets, for its log and to look for exhausted memory.
MOST_TEXT = 64 << 10


def pack(message: dict[str, Any]) -> bytes:
    """Encodes a worker's message many times faster than execnet would. Both ends run the same Python."""
    try:
        return marshal.dumps(message)
    except ValueError:
        return marshal.dumps(plain(message))


def plain(value: Any) -> Any:  # noqa: ANN401
    """Replaces each object that only the worker could rebuild by its text."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value if type(value) in (str, bytes, int, float, bool, type(None)) else str(value)


def rebuild_warning(data: dict[str, Any]) -> warnings.WarningMessage:
    """Replaces xdist's function, which imports the warning's module: that may use a GPU, or not be on the path."""
    name, module = data["category_class_name"] or "Warning", data["category_module"]
    category = getattr(sys.modules.get(module), name, None) or type(name, (Warning,), {"__module__": module})
    return warnings.WarningMessage(data["message_str"], category, data["filename"], data["lineno"], line=data["line"])


def made_report(nodeid: str, when: Literal["setup", "call", "teardown"], failure: str = "") -> pytest.TestReport:
    """Returns a report in place of one that a worker could not send."""
    file, _, name = nodeid.partition("::")
    location = (file, 0, name.replace("::", "."))
    return pytest.TestReport(nodeid, location, {}, "failed" if failure else "passed", failure or None, when)


class Attempt:
    """The hook calls of one run of one test, as xdist delivers them."""

    def __init__(self) -> None:
        self._events: list[tuple[str, dict[str, Any]]] = []
        self.reports: list[pytest.TestReport] = []

    def add(self, event: str, arguments: dict[str, Any]) -> None:
        self._events.append((event, arguments))
        if event in ("testreport", "collectreport"):
            self.reports.append(arguments["rep"])

    def add_packed(self, config: pytest.Config, events: list[tuple[str, dict[str, Any]]]) -> None:
        """Adds events as xdist's worker made them."""
        for event, arguments in events:
            if event == "testreport":
                report = config.hook.pytest_report_from_serializable(config=config, data=arguments.pop("data"))
                arguments["rep"] = report
            elif event == "warning_recorded":
                arguments["warning_message"] = rebuild_warning(arguments.pop("warning_message_data"))
            self.add(event, arguments)

    def followed_by(self, later: Attempt) -> Attempt:
        for event in later._events:
            self.add(*event)
        return self

    def add_failure(self, nodeid: str, text: str) -> pytest.TestReport:
        """Fails a test whose worker could not finish it, and completes the calls that plugins expect."""
        failure = made_report(nodeid, "call", text)
        location = failure.location
        self.add("logstart", {"nodeid": nodeid, "location": location})
        self.add("testreport", {"rep": made_report(nodeid, "setup")})
        self.add("testreport", {"rep": failure})
        self.add("testreport", {"rep": made_report(nodeid, "teardown")})
        self.add("logfinish", {"nodeid": nodeid, "location": location})
        return failure

    def replay(self, config: pytest.Config) -> None:
        hook = config.hook
        for event, arguments in self._events:
            if event == "logstart":
                hook.pytest_runtest_logstart(**arguments)
            elif event == "logfinish":
                hook.pytest_runtest_logfinish(**arguments)
            elif event == "testreport":
                hook.pytest_runtest_logreport(report=arguments["rep"])
            elif event == "collectreport":
                hook.pytest_collectreport(report=arguments["rep"])
            elif arguments["when"] != "config":  # The controller has had these warnings itself.
                hook.pytest_warning_recorded.call_historic(kwargs={"location": None, **arguments})


def verdict_of(reports: list[pytest.TestReport]) -> dict[str, Any]:
    """Returns the fields of the engine's "ended" message. An expected failure is a pass."""
    if failed := [report for report in reports if report.failed]:
        text = "\n".join([*(report.longreprtext for report in failed), *(text for _, text in failed[-1].sections)])
        message = getattr(getattr(failed[0].longrepr, "reprcrash", None), "message", None)
        # A file that cannot be imported has only a text, in which the exception's lines begin with "E".
        message = message or next((line[1:] for line in text.splitlines() if line.startswith("E  ")), text)
        return {"verdict": "failed", "reason": message.strip().partition("\n")[0][:200], "text": text[-MOST_TEXT:]}
    for report in reports:
        if report.skipped and not hasattr(report, "wasxfail"):
            reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else ""
            return {"verdict": "skipped", "reason": reason[:200]}
    return {"verdict": "passed"}
