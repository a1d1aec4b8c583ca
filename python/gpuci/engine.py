"""The controller's connection to the engine: one JSON object a line, in both directions.

internal/testrun/pytest/protocol.go describes the messages.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import shlex
import socket
import subprocess
import threading
from argparse import Namespace
from typing import Any, Callable

import pytest

from gpuci import PROGRAM

Message = dict[str, Any]

# `gpuci test --pytest` is the engine itself, and names its loopback port and a secret here.
ADDRESS_VARIABLE = "GPUCI_PYTEST_ENGINE"
PROTOCOL_VERSION = 1


class Engine:
    def __init__(self, options: Namespace, deliver: Callable[[Message], None]) -> None:
        """Starts the engine or connects to it. deliver is called on another thread, last with "closed"."""
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        port, _, secret = os.environ.pop(ADDRESS_VARIABLE, "").partition(":")
        paths = " ".join(map(str, options.file_or_dir))
        self._reader, self._writer = self._connect(int(port), options) if port else self._start(options)
        self._reading = threading.Thread(target=self._read, args=(deliver,), name="gpuci-engine", daemon=True)
        self._reading.start()
        environment = [f"{name}={value}" for name, value in os.environ.items()]
        self.send(
            "hello", version=PROTOCOL_VERSION, pid=os.getpid(), secret=secret, text=paths, environment=environment
        )

    def _connect(self, port: int, options: Namespace) -> tuple[Any, Any]:
        if options.gpuci_cache or options.gpuci_args:
            raise pytest.UsageError("under `gpuci test`, give it the flags of --gpuci-cache and --gpuci-args directly")
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._socket.makefile("rb"), self._socket.makefile("wb")

    def _start(self, options: Namespace) -> tuple[Any, Any]:
        command = [str(PROGRAM), "test", "--pytest-plugin", *_split(options.gpuci_args)]
        if options.gpuci_cache:
            command.append(f"--cache={options.gpuci_cache}")
        try:
            # Ctrl-C must not reach the engine directly: the controller tells it when to stop.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise pytest.UsageError(f"the gpuci program does not start; install the wheel again: {error}") from None
        return self._process.stdout, self._process.stdin

    def _read(self, deliver: Callable[[Message], None]) -> None:
        """Keeps lines that are no messages, such as the complaint about a bad flag, as the cause of the end."""
        said = io.StringIO()
        with contextlib.suppress(OSError), self._reader:
            for line in self._reader:
                try:
                    deliver({**json.loads(line)})
                except (ValueError, TypeError):
                    said.write(line.decode(errors="replace"))
        deliver({"op": "closed", "text": said.getvalue().strip()})

    def send(self, op: str, *, can_wait: bool = False, **fields: object) -> None:
        """If the engine has gone, the reader says so. A message that can wait goes with the next one."""
        with contextlib.suppress(OSError, ValueError):
            self._writer.write(json.dumps({"op": op, **fields}).encode() + b"\n")
            if not can_wait:
                self._writer.flush()

    def close(self) -> int:
        """Returns the engine's exit status, if the plugin started it."""
        with contextlib.suppress(OSError):
            self._writer.close()
        if self._socket:
            with contextlib.suppress(OSError), self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)
        self._reading.join()
        return self._process.wait() if self._process else 0


def _split(flags: str) -> list[str]:
    """Splits words as a shell does, but keeps the backslashes of Windows paths."""
    words = shlex.shlex(flags, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return list(words)
    except ValueError as error:
        raise pytest.UsageError(f"--gpuci-args: {error}") from None
