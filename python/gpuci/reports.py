"""Holds a test's reports until the engine says that its verdict is final, then gives them to pytest."""

from __future__ import annotations

from typing import Any

import pytest

# How much of a failure's text the engine gets, for its log and to look for exhausted memory.
MOST_TEXT = 64 << 10


class Attempt:
    """The hook calls of one run of one test, as xdist delivers them."""

    def __init__(self) -> None:
        self._events: list[tuple[str, dict[str, Any]]] = []
        self.reports: list[pytest.TestReport] = []

    def add(self, event: str, arguments: dict[str, Any]) -> None:
        self._events.append((event, arguments))
        if event in ("testreport", "collectreport"):
            self.reports.append(arguments["rep"])

    def followed_by(self, later: Attempt) -> Attempt:
        for event in later._events:
            self.add(*event)
        return self

    def add_failure(self, nodeid: str, text: str) -> pytest.TestReport:
        """Fails a test whose worker could not finish it, and completes the calls that plugins expect."""
        started = [arguments["location"] for event, arguments in self._events if event == "logstart"]
        file, _, name = nodeid.partition("::")
        location = started[-1] if started else (file, None, name)
        if not started:
            self.add("logstart", {"nodeid": nodeid, "location": location})
        when = "teardown" if self.reports and self.reports[-1].when == "call" else "call"
        failure = pytest.TestReport(nodeid, location, {}, "failed", text, when)  # type: ignore[arg-type]
        self.add("testreport", {"rep": failure})
        if when == "call":
            self.add("testreport", {"rep": pytest.TestReport(nodeid, location, {}, "passed", None, "teardown")})
        self.add("logfinish", {"nodeid": nodeid, "location": location})
        return failure

    def verdict(self) -> dict[str, str]:
        """Returns the fields of the engine's "ended" message. An expected failure is a pass."""
        if failed := [report for report in self.reports if report.failed]:
            text = "\n".join([*(report.longreprtext for report in failed), *(text for _, text in failed[-1].sections)])
            message = getattr(getattr(failed[0].longrepr, "reprcrash", None), "message", None) or text
            return {"verdict": "failed", "reason": message.strip().partition("\n")[0][:200], "text": text[-MOST_TEXT:]}
        for report in self.reports:
            if report.skipped and not hasattr(report, "wasxfail"):
                reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else ""
                return {"verdict": "skipped", "reason": reason[:200]}
        return {"verdict": "passed"}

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
