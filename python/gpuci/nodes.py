"""Starts and follows xdist's workers, which xdist calls nodes."""

from __future__ import annotations

import contextlib
import marshal
import os
import random
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, Callable

import pytest
from xdist import workermanage  # type: ignore[import-not-found,import-untyped,unused-ignore]

from gpuci.plugin import WORKER_VARIABLE
from gpuci.reports import Attempt, rebuild_warning

# How long the last messages of a dead worker may take. Its children can keep the connection open for ever.
LAST_WORDS_SECONDS = 1.0


class Node:
    """The controller's view of one worker."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.xdist: Any = None  # xdist's WorkerController.
        self.channel: Any = None
        self.pending: deque[int] = deque()  # The rest of its batch; the first is running.
        self.attempt = Attempt()  # What it has reported since its last test ended, or while collecting.
        self.between_tests = False
        self.killed_because = ""
        self.last_test = ""  # The node ID of the latest that has ended.
        self.last_position = 0  # That test's place in the listing; before then, that of its first test.
        self.is_retiring = self.is_down = False

    @property
    def process(self) -> subprocess.Popen[bytes]:
        return self.xdist.gateway._io.popen  # type: ignore[no-any-return]

    def send(self, command: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # Its death is reported separately.
            self.channel.send(command)

    def describe_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self.process.wait(LAST_WORDS_SECONDS)
            with contextlib.suppress(ValueError):
                return f"was killed by {signal.Signals(-status).name}"
            return f"exited with status {status}"
        return "closed its connection"


class Nodes:
    """A pytest plugin that starts workers. Their events are delivered on other threads."""

    def __init__(self, config: pytest.Config, jobs: int, deliver: Callable[[Node, str, dict[str, Any]], None]) -> None:
        workermanage.unserialize_warning_message = rebuild_warning
        self.by_number: dict[int, Node] = {}
        self._config, self._deliver = config, deliver
        self._manager = workermanage.NodeManager(config, ["popen"] * jobs)
        # With one seed, sets of strings have the same order in every worker, and so do the tests made from them.
        seed = os.environ.get("PYTHONHASHSEED", "random")
        self._hash_seed = str(random.SystemRandom().randrange(1, 1 << 32)) if seed in ("", "random") else seed
        config.pluginmanager.register(self)
        config.hook.pytest_xdist_setupnodes(config=config, specs=self._manager.specs)

    def start(self, number: int, settings: dict[str, str]) -> Node:
        """Starts worker gwNUMBER with more environment variables."""
        node = self._starting = self.by_number[number] = Node(number)
        specs = self._manager.specs
        spec = specs[number] if number < len(specs) else type(specs[0])(f"{specs[0]}//id=gw{number}")
        # execnet's own way sets variables only after Python has started.
        with changed_environment({**settings, WORKER_VARIABLE: "1", "PYTHONHASHSEED": self._hash_seed}):
            self._manager.setup_node(spec, lambda event: self._deliver(node, *event))
        threading.Thread(target=self._await_death, args=(node,), name=f"gpuci-gw{number}", daemon=True).start()
        return node

    def pytest_configure_node(self, node: Any) -> None:  # noqa: ANN401 - xdist is typed only from 3.6 on.
        ours = self._starting
        ours.xdist, ours.channel = node, node.gateway.newchannel()
        ours.channel.setcallback(
            lambda packed: self._deliver(ours, (message := marshal.loads(packed)).pop("op"), message)
        )
        node.workerinput["gpuci"] = {"channel": ours.channel, "dist": self._config.option.dist}

    def _await_death(self, node: Node) -> None:
        node.process.wait()
        self._deliver(node, "reaped", {})
        time.sleep(LAST_WORDS_SECONDS)
        self._deliver(node, "errordown", {"error": "Not properly terminated"})

    def close(self) -> None:
        for node in self.by_number.values():
            if node.xdist and not node.is_down:
                node.process.kill()
        self._manager.teardown_nodes()


@contextlib.contextmanager
def changed_environment(settings: dict[str, str]) -> Iterator[None]:
    """Sets variables for a while."""
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
