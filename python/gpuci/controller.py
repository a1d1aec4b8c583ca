"""The controller's side: it carries out the engine's commands, and reports to pytest as a plain run would.

Everything happens on the main thread, which takes the events of the engine and the workers from one
queue. A method `_engine_X` handles the engine's message X, and `_worker_X` a worker's.
"""

from __future__ import annotations

import contextlib
import queue
import sys
from collections import deque
from types import SimpleNamespace
from typing import Any, Callable

import pytest

from gpuci.engine import Engine, Message
from gpuci.nodes import Node, Nodes, changed_environment
from gpuci.reports import Attempt, made_report, pack, verdict_of

# The options that leave out tests before they are counted as collected.
HIDING_OPTIONS = ("lf", "stepwise", "ignore", "ignore_glob")
BAD_INPUT = 2  # The engine's exit status.
KILLED = -9  # The return code of a process that SIGKILL ended.


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        """Returns once the engine holds a lease for importing conftest.py files."""
        self._config = config
        self._events: queue.SimpleQueue[tuple[Node | None, str, Message]] = queue.SimpleQueue()
        self._engine = Engine(config.known_args_namespace, lambda m: self._events.put((None, m.pop("op"), m)))
        self._session: pytest.Session | None = None
        self._nodes: Nodes | None = None
        self._default_jobs = 0  # Set once the engine is ready.
        self._keys: list[tuple[str, str, int]] | None = None  # Of the selected tests, once they are known.
        self._held: dict[int, Attempt] = {}
        self._released: deque[Attempt] = deque()
        self._crashed: dict[int, Attempt] = {}  # Tests that another plugin wants to run again after a crash.
        self._late_errors: dict[str, pytest.TestReport] = {}
        self._done: Message = {}  # The engine's last message.
        self._error: BaseException | None = None  # Why pytest ends the run.
        self._fault: BaseException | None = None  # Why the engine did, which may be only the consequence.
        self._stopping = self._closed = False
        self._cleanups = contextlib.ExitStack()
        config.add_cleanup(self._cleanups.close)
        config.add_cleanup(self._close)
        try:
            self._serve_until(lambda: self._default_jobs > 0)
            if isinstance(self._fault, pytest.exit.Exception):
                # pytest handles this exception only once its session has begun.
                self._note(self._fault.msg)
                sys.exit(pytest.ExitCode.INTERNAL_ERROR)
            self._raise_error()
        except BaseException:
            self._close()
            raise

    # pytest's hooks.

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        option = config.option
        if any(spec.rpartition("*")[2] != "popen" for spec in option.tx) or option.dist == "each":
            raise pytest.UsageError(
                "--gpuci runs each test once on this machine, so it cannot take --tx or --dist=each"
            )
        self._jobs = option.gpuci_jobs or len(option.tx) or (1 if option.numprocesses == 0 else 0)
        option.tx = []  # xdist must not start workers of its own.
        debugs = any(getattr(option, name, False) for name in ("usepdb", "trace", "setuponly", "setupplan"))
        self._in_process = debugs or option.collectonly
        if self._in_process:
            self._engine.send("in_process", runs_tests=debugs)
            self._default_jobs = 0
            self._serve_until(lambda: self._default_jobs > 0)
            self._raise_error()
        elif option.dist == "no":
            option.dist = "load"

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool | None:
        config = self._config
        if self._in_process or getattr(config.option, "showfixtures", False):
            return None
        self._session = session
        if terminal := config.pluginmanager.get_plugin("terminalreporter"):
            terminal.pytest_collection()
        jobs = self._jobs or self._default_jobs
        self._nodes = Nodes(config, jobs, lambda *event: self._events.put(event))
        # A few named tests are not worth many imports. More workers start if they are needed after all.
        named = len(config.args) if all("::" in arg for arg in config.args) else jobs
        self._engine.send("begin", jobs=jobs, workers=max(1, min(jobs, named)))
        self._serve_until(lambda: self._keys is not None or self._stopping)
        self._raise_error()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if self._nodes is None:
            return None
        self._serve_until(lambda: False)
        for report in self._late_errors.values():
            self._config.hook.pytest_runtest_logreport(report=report)
        # A fault that has left some verdicts must not cost the user pytest's report of them.
        if self._done.get("summary") and self._fault and not self._error:
            self._done["notices"] = [*self._done.get("notices", []), str(self._fault)]
        else:
            self._raise_error()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._close()
        # After Ctrl-C the engine may call the interruption a fault, but pytest's status for it stands.
        if self._fault and not self._error and session.exitstatus != pytest.ExitCode.INTERRUPTED:
            bad_input = isinstance(self._fault, pytest.UsageError)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR if bad_input else pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:  # noqa: ANN401 - pytest 7 does not export it.
        lines = self._done.get("notices", []) + (
            self._done.get("summary", []) if self._config.option.verbose >= 0 else []
        )
        if lines:
            terminalreporter.section("gpuci")
            terminalreporter.line("\n".join(lines))

    # The loop.

    def _serve_until(self, done: Callable[[], bool]) -> None:
        while self._released or (not self._closed and not done()):
            # Workers wait for answers, so reporting takes the time in between.
            if self._released and (self._closed or self._events.empty()):
                self._report(self._released.popleft())
                continue
            try:
                # Without a timeout, Ctrl-C would not end the wait on Windows.
                node, event, fields = self._events.get(timeout=1)
            except queue.Empty:
                continue
            if node is None:
                getattr(self, f"_engine_{event}")(fields)
            elif event in ("collectreport", "warning_recorded"):
                fields.pop("node", None)
                node.attempt.add(event, fields)
            elif event == "reaped":
                self._engine.send("reaped", worker=node.number)
            elif not node.is_down and (handler := getattr(self, f"_worker_{event}", None)):
                handler(node, fields)

    def _report(self, attempt: Attempt) -> None:
        session = self._session
        assert session
        if not (session.shouldfail and any(report.failed for report in attempt.reports)):
            attempt.replay(self._config)
        if session.shouldfail:
            self._stop(session.Failed(session.shouldfail))
        elif session.shouldstop:
            self._stop(session.Interrupted(session.shouldstop))

    def _stop(self, error: BaseException | None) -> None:
        """Asks the engine to end the run. It still learns from the tests that have ended."""
        self._error = self._error or error
        if not self._stopping:
            self._stopping = True
            self._engine.send("stop", text=str(error or "") or "interrupted")

    def _raise_error(self) -> None:
        if error := self._error or self._fault:
            raise error

    def _close(self) -> None:
        if self._closed and not self._nodes:
            return
        nodes = self._nodes.by_number.values() if self._nodes else []
        if not self._stopping and self._keys:
            for node in nodes:
                if node.pending and not node.is_down:
                    self._note(f"gpuci: interrupted while running {self._keys[node.pending[0]][1]}")
        try:
            self._stop(None)
            self._serve_until(lambda: False)
        finally:
            self._closed = True
            if self._nodes:
                self._nodes.close()
                self._nodes = None
            self._engine.close()

    def _note(self, text: str) -> None:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write_line(text)
            return
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        if capture:
            with capture.global_and_fixture_disabled():
                print(text, file=sys.stderr, flush=True)
        else:
            print(text, file=sys.stderr, flush=True)

    # The engine's messages.

    def _engine_ready(self, message: Message) -> None:
        self._cleanups.enter_context(changed_environment(message.get("env", {})))
        self._default_jobs = message["jobs"]

    def _engine_note(self, message: Message) -> None:
        self._note(f"gpuci: {message['text']}")

    def _engine_spawn(self, message: Message) -> None:
        assert self._nodes
        node = self._nodes.start(message["worker"], message.get("env", {}))
        self._engine.send("spawned", worker=node.number, pid=node.process.pid)

    def _node(self, message: Message) -> Node:
        assert self._nodes
        return self._nodes.by_number[message["worker"]]

    def _engine_run(self, message: Message) -> None:
        assert self._keys
        node = self._node(message)
        if not node.last_test:
            node.send({"op": "listed", "packed": pack({"keys": self._keys})})
            node.last_position = message["tests"][0]
        node.pending.extend(message["tests"])
        node.attempt, node.between_tests = Attempt(), False
        node.send({"op": "run", **message})

    def _engine_resume(self, message: Message) -> None:
        node = self._node(message)
        node.between_tests = False
        if message.get("halt"):
            node.pending.clear()
        node.send({"op": "resume", **message})

    def _engine_describe(self, message: Message) -> None:
        self._node(message).send({"op": "describe"})

    def _engine_trim(self, message: Message) -> None:
        self._node(message).send({"op": "trim"})

    def _engine_retire(self, message: Message) -> None:
        node = self._node(message)
        node.pending.clear()
        node.is_retiring = True
        node.send({"op": "retire"})

    def _engine_kill(self, message: Message) -> None:
        node = self._node(message)
        node.killed_because = message["text"]
        node.process.kill()

    def _engine_selected(self, message: Message) -> None:
        """Counts as deselected the tests that the engine leaves out, as for another shard."""
        assert self._session
        assert self._keys
        self._deselect([self._keys[test][1] for test in message["tests"]])
        self._session.testscollected -= len(message["tests"])

    def _engine_release(self, message: Message) -> None:
        for attempt in filter(None, (self._held.pop(test, None) for test in message["tests"])):
            if mark := message.get("text"):
                for report in attempt.reports:
                    report.user_properties = [*report.user_properties, ("gpuci", mark)]
            self._released.append(attempt)

    def _engine_done(self, message: Message) -> None:
        self._done, self._closed = message, True
        if text := message.get("text"):
            self._fault = _engine_error(text, message.get("bad_input", False))

    def _engine_closed(self, message: Message) -> None:
        self._closed = True
        text = message["text"] or "its engine ended before the run did"
        self._fault = _engine_error(text, self._engine.close() == BAD_INPUT)

    # The workers' messages.

    def _worker_workerready(self, node: Node, message: Message) -> None:
        gateway = node.xdist.gateway
        node.xdist.workerinfo = {**message["workerinfo"], "id": gateway.id, "spec": gateway.spec}
        self._config.hook.pytest_testnodeready(node=node.xdist)

    def _worker_collectionfinish(self, node: Node, message: Message) -> None:
        self._config.hook.pytest_xdist_node_collection_finished(node=node.xdist, ids=message["ids"])

    def _worker_collected(self, node: Node, _: Message) -> None:
        self._engine.send("collected", worker=node.number)

    def _worker_listing(self, node: Node, listing: Message) -> None:
        """Reports one worker's collection as the run's."""
        session, option = self._session, self._config.option
        assert session
        if last_failed := self._config.pluginmanager.get_plugin("lfplugin"):
            last_failed.lastfailed = listing["last_failed"]
        node.attempt.replay(self._config)
        self._deselect(listing["deselected"])
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal._numcollected = listing["collected"]
            terminal.report_collect(True)
            for line in listing["lines"]:
                terminal.write_line(line)
        self._keys, session.testscollected = listing["keys"], len(listing["keys"])
        errors, error = session.testsfailed, _rebuild_abort(listing["abort"]) if listing["abort"] else None
        if errors and not error and not option.continue_on_collection_errors:
            error = session.Interrupted(f"{errors} error{'s' if errors != 1 else ''} during collection")
        if error and not errors:
            self._stop(error)
            return
        if error:  # The engine runs nothing, writes the files that failed to its results, and ends by itself.
            self._error, self._stopping = self._error or error, True
        hidden = errors or any(getattr(option, name, None) for name in HIDING_OPTIONS)
        hidden = hidden or any("::" in arg for arg in self._config.args)
        self._engine.send(
            "suite",
            listing=listing["tests"],
            modules=[{"name": r.nodeid, **verdict_of([r])} for r in node.attempt.reports],
            complete=not hidden and session.testscollected >= listing["collected"],
            max_failures=option.maxfail or int(getattr(option, "stepwise", False)),
            stopped=(str(error) or "interrupted") if error else "",
        )

    def _deselect(self, nodeids: list[str]) -> None:
        if nodeids and (terminal := self._config.pluginmanager.get_plugin("terminalreporter")):
            terminal.pytest_deselected([SimpleNamespace(nodeid=nodeid) for nodeid in nodeids])

    def _worker_ended(self, node: Node, message: Message) -> None:
        assert self._keys
        if not node.pending:  # It was told to retire.
            return
        test, attempt = node.pending.popleft(), node.attempt
        node.attempt, node.between_tests = Attempt(), message.get("waits", False)
        attempt.add_packed(self._config, message.pop("events", []))
        nodeid = node.last_test = self._keys[test][1]
        node.last_position = test
        if message.pop("missing", False):
            text = "gpuci: this test's worker did not collect it. Every process must collect the same tests."
            attempt.add_failure(nodeid, text)
        if crashed := self._crashed.pop(test, None):
            attempt = crashed.followed_by(attempt)
        if message.get("again"):
            self._crashed[test] = attempt
        elif attempt.reports or test not in self._held:
            self._held[test] = attempt
        else:  # pytest-rerunfailures does not start a test again that has used up its reruns by crashing.
            attempt = self._held[test]
        self._engine.send(
            "ended", can_wait=not node.between_tests, worker=node.number, **verdict_of(attempt.reports), **message
        )

    def _worker_set_up(self, node: Node, message: Message) -> None:
        self._engine.send("set_up", worker=node.number, **message)

    def _worker_trimmed(self, node: Node, _: Message) -> None:
        self._engine.send("trimmed", worker=node.number)

    def _worker_late_error(self, node: Node, message: Message) -> None:
        report = self._config.hook.pytest_report_from_serializable(config=self._config, data=message["report"])
        self._keep_late_error(node, message["cause"], report)

    def _keep_late_error(self, node: Node, cause: str, report: pytest.TestReport) -> None:
        """Each worker has its own session fixtures, but an error that all of them meet is reported once."""
        if cause not in self._late_errors:
            self._late_errors[cause] = report
            self._engine.send("late_error", worker=node.number, test=node.last_position, **verdict_of([report]))

    def _worker_output(self, _: Node, message: Message) -> None:
        sys.stdout.flush()
        sys.stdout.buffer.write(message["data"])
        sys.stdout.flush()

    def _worker_abort(self, node: Node, message: Message) -> None:
        node.pending.clear()
        self._stop(_rebuild_abort(message))

    def _worker_internal_error(self, node: Node, message: Message) -> None:
        node.pending.clear()
        self._stop(RuntimeError(f"in worker gw{node.number}:\n{message['formatted_error']}"))

    def _worker_workerfinished(self, node: Node, _: Message) -> None:
        self._worker_errordown(node, {"error": None})

    def _worker_errordown(self, node: Node, message: Message) -> None:
        node.is_down = True
        self._config.hook.pytest_testnodedown(node=node.xdist, error=message["error"])
        node.xdist.ensure_teardown()
        death = node.killed_because or f"its worker {node.describe_death() if message['error'] else 'ended'}"
        if node.pending and not node.between_tests and not self._stopping:
            self._fail_by_crash(node, death)
        elif message["error"] and node.is_retiring and node.last_test and not node.killed_because:
            text = f"The teardown of the shared fixtures crashed: {death}."
            self._keep_late_error(node, text, made_report(node.last_test, "teardown", text))
        self._engine.send("exited", worker=node.number, text=death)

    def _fail_by_crash(self, node: Node, death: str) -> None:
        assert self._keys
        nodeid = self._keys[node.pending[0]][1]
        report = node.attempt.add_failure(
            nodeid, f"The test {'timed out' if node.killed_because else 'crashed'}: {death}."
        )
        again: list[str] = []
        scheduler = SimpleNamespace(config=self._config, mark_test_pending=again.append)
        self._config.hook.pytest_handlecrashitem(crashitem=nodeid, report=report, sched=scheduler)
        killed = node.process.returncode == KILLED and not node.killed_because
        self._worker_ended(node, {"crashed": True, "killed": killed, "again": bool(again)})


def _engine_error(text: str, bad_input: bool) -> BaseException:
    text = text if text.startswith("gpuci") else f"gpuci: {text}"
    return pytest.UsageError(text) if bad_input else pytest.exit.Exception(text, pytest.ExitCode.INTERNAL_ERROR)


def _rebuild_abort(abort: Message) -> BaseException:
    if abort["kind"] == "exit":
        return pytest.exit.Exception(abort["args"][0], abort["status"])
    kinds = {"usage": pytest.UsageError, "failed": pytest.Session.Failed, "interrupted": pytest.Session.Interrupted}
    return kinds.get(abort["kind"], KeyboardInterrupt)(*abort["args"])
