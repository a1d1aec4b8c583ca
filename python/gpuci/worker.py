"""A worker's side: it runs the batches that it is given, in place of xdist's loop.

Commands and their answers travel over a second channel of xdist's connection. A test's reports go with
the news of its end, in one message: the six that xdist sends cost more than a small test does.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
import threading
from collections.abc import Generator, Iterator
from time import perf_counter, process_time, time
from typing import Any

import pytest

from gpuci import Budget, listing, memory, reports

# After a test, the worker waits for the engine to read its memory. That costs about a millisecond,
# so a run of shorter tests than these is read as one, every READ_EVERY seconds.
SHORT_ON_GPU = 0.002
SHORT_OFF_GPU = 0.03
READ_EVERY = 0.1

# A worker may lack a test because its import ran out of memory. Another worker should then take its place.
NOT_COLLECTED: dict[str, Any] = {"missing": True, "broken": True}


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self.budget = Budget()
        self._config = config
        settings = config.workerinput["gpuci"]  # type: ignore[attr-defined]
        self._channel, self._dist = settings["channel"], settings["dist"]
        self._xdist = next(p for p in config.pluginmanager.get_plugins() if type(p).__name__ == "WorkerInteractor")
        self._events: list[tuple[str, dict[str, Any]]] = []  # Of the running test.
        self._send_event, self._xdist.sendevent = self._xdist.sendevent, self._keep_event
        # xdist would add each test's group to its node ID.
        config.option.loadgroup = False

        self._collected: list[pytest.Item] = []
        self._deselected: list[str] = []
        self._abort: dict[str, Any] | None = None
        self._item: pytest.Item | None = None
        self._failed = False
        self._fixtures: dict[Any, str] = {}  # The shared fixtures that were set up, and their names.
        self._retiring = False

    def _keep_event(self, name: str, **fields: object) -> None:
        if self._item and name in reports.REPORTING_EVENTS:
            self._events.append((name, fields))
        else:
            self._send_event(name, **fields)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._deselected.extend(item.nodeid for item in items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        """Keeps an exception that ends the collection, for the controller to raise."""
        outcome = yield
        try:
            outcome.get_result()
        except (pytest.UsageError, pytest.exit.Exception, pytest.Session.Failed) as error:
            self._abort = _describe_abort(error)
            outcome.force_result(True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:  # noqa: ANN401
        start = perf_counter()
        yield
        if self._item and listing.is_shared(fixturedef):
            name = self._fixtures[fixturedef] = listing.fixture_name(self._item, fixturedef)
            self._send("set_up", name=name, seconds=perf_counter() - start)
            self._await_reading()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed
        # marshal would take a NumPy number for bytes.
        report.user_properties = reports.plain(report.user_properties)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._session = session
        self._finder = listing.Finder(session.items, self._collected)
        self._positions = {item: position for position, item in enumerate(session.items)}
        self._send("collected")
        with self._forwarded_output():
            try:
                self._serve()
            except (pytest.UsageError, pytest.exit.Exception, KeyboardInterrupt) as error:
                self._send("abort", **_describe_abort(error))
            self._tear_down_for(None)
        return True

    def _serve(self) -> None:
        while not self._retiring:
            if (command := self._receive())["op"] == "describe":
                self._send("listing", **self._listing())
            elif command["op"] == "listed":
                self._finder.expect(marshal.loads(command["packed"])["keys"])
            elif command["op"] == "run":
                self._run_batch(command)

    def _send(self, op: str, **fields: object) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(reports.pack({"op": op, **fields}))

    def _receive(self) -> dict[str, Any]:
        """Returns the next command. Once the controller has said "retire" or has gone, that is the only one."""
        command = {"op": "retire"}
        if not self._retiring:
            with contextlib.suppress(EOFError):
                command = self._channel.receive()
        self._retiring = command["op"] == "retire"
        return command

    def _listing(self) -> dict[str, Any]:
        config, items = self._config, self._session.items
        try:
            tests = [listing.describe(item, self._dist) for item in items]
        except pytest.UsageError as error:
            tests, self._abort = [], _describe_abort(error)
        lines = config.hook.pytest_report_collectionfinish(
            config=config, start_path=config.invocation_params.dir, startdir=config.invocation_params.dir, items=items
        )
        return {
            "tests": tests,
            "keys": [key for key, _ in listing.keyed(items)],
            "collected": len(self._collected),
            "deselected": self._deselected,
            "lines": [line for part in reversed(lines) for line in ([part] if isinstance(part, str) else part)],
            "last_failed": getattr(config.pluginmanager.get_plugin("lfplugin"), "lastfailed", None),
            "abort": self._abort,
        }

    def _run_batch(self, batch: dict[str, Any]) -> None:
        items = [self._finder.find(position) for position in batch["tests"]]
        on_gpu, last_read = batch.get("on_gpu", False), perf_counter()
        for i, item in enumerate(items):
            is_last = i + 1 == len(items)
            self._grant(batch["budgets"][i], batch.get("card_mib", 0))
            ended = self._run_test(item, None if is_last else items[i + 1]) if item else NOT_COLLECTED
            short = ended.get("seconds", 0) < (SHORT_ON_GPU if on_gpu else SHORT_OFF_GPU)
            overdue = perf_counter() - last_read > READ_EVERY
            waits = is_last or not item or self._failed or self._retiring or overdue or not short
            self._send("ended", waits=waits, events=self._events, **ended)
            self._events = []
            if self._session.shouldstop:
                raise self._session.Interrupted(self._session.shouldstop)
            if waits:
                answer = self._await_reading()
                if answer.get("halt") or self._retiring:
                    return
                on_gpu, last_read = answer.get("on_gpu", False), perf_counter()

    def _grant(self, mib: int, card_mib: int) -> None:
        if mib:
            self.budget.mib, self.budget.fraction = mib, mib / card_mib
            os.environ["GPUCI_BUDGET_MIB"] = str(mib)

    def _run_test(self, item: pytest.Item, following: pytest.Item | None) -> dict[str, Any]:
        self._tear_down_for(item)
        if item not in self._positions:
            self._positions[item] = len(self._session.items)
            self._session.items.append(item)
        self._xdist.item_index = self._positions[item]
        self._item, self._failed = item, False
        began, start, cpu = time(), perf_counter(), _cpu_seconds()
        self._config.hook.pytest_runtest_protocol(item=item, nextitem=following or self._stand_in_after(item))
        # The controller counts failures towards --maxfail, once they are confirmed.
        self._session.testsfailed = 0
        vars(self._session).update(shouldfail=False, _shouldfail=False)
        ended: dict[str, Any] = {"start": began, "seconds": perf_counter() - start, "cpu": _cpu_seconds() - cpu}
        if self._fixtures:
            self._fixtures = {f: name for f, name in self._fixtures.items() if f.cached_result is not None}
            ended["alive"] = list(self._fixtures.values())
        if self._failed:
            ended["broken"] = memory.context_is_broken()
            ended["fixture_failed"] = any(fixture.cached_result[2] for fixture in self._fixtures)
        return ended

    def _stand_in_after(self, item: pytest.Item) -> pytest.Item | None:
        """Returns a test to name as the next one when that is not known yet.

        pytest tears down all that the next test does not share. A test of another file ends the
        module's fixtures and keeps the session's.
        """
        others = [other for other in (self._session.items[0], self._session.items[-1]) if other is not item]
        return min(others, key=lambda other: other.path == item.path, default=None)

    def _tear_down_for(self, item: pytest.Item | None) -> None:
        """Ends the fixtures that were kept for a test that did not come. An error is the last test's."""
        if self._item is None:
            return
        call = pytest.CallInfo.from_call(lambda: self._session._setupstate.teardown_exact(item), "teardown")
        if call.excinfo:
            report = pytest.TestReport.from_item_and_call(self._item, call)
            data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
            self._send("late_error", report=data, cause=call.excinfo.exconly())

    def _await_reading(self) -> dict[str, Any]:
        while (answer := self._receive())["op"] == "trim":
            memory.return_cached_memory()
            self._send("trimmed")
        return answer

    @contextlib.contextmanager
    def _forwarded_output(self) -> Iterator[None]:
        """Under -s, sends what tests print to the controller. xdist discards it."""
        if self._config.getoption("capture") != "no":
            yield
            return
        source, sink = os.pipe()

        def forward() -> None:
            while data := os.read(source, 1 << 16):
                self._send("output", data=data)

        with open(os.devnull, "w", encoding="utf-8") as nowhere:
            if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
                terminal._tw._file = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115 - Used until exit.
            sys.stdout.flush()
            os.dup2(sink, 1)
            os.close(sink)
            thread = threading.Thread(target=forward, name="gpuci-output", daemon=True)
            thread.start()
            try:
                yield
            finally:
                sys.stdout.flush()
                os.dup2(nowhere.fileno(), 1)
                thread.join(1)  # A process that a test left behind may hold the pipe open.


def _cpu_seconds() -> float:
    times = os.times()
    return process_time() + times.children_user + times.children_system


def _describe_abort(error: BaseException) -> dict[str, Any]:
    if isinstance(error, pytest.exit.Exception):
        return {"kind": "exit", "args": [str(error.msg)], "status": error.returncode and int(error.returncode)}
    kinds = {pytest.UsageError: "usage", pytest.Session.Failed: "failed", pytest.Session.Interrupted: "interrupted"}
    return {"kind": kinds.get(type(error), "keyboard"), "args": [str(arg) for arg in error.args]}
