"""A project on a simulated machine of its own, in which real pytest runs with the installed wheel."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from gpuci import PROGRAM


@dataclass
class Ended:
    status: int
    out: str

    def want(self, status: int, *phrases: str) -> Ended:
        assert self.status == status, self.out
        for phrase in phrases:
            assert phrase in self.out, self.out
        return self


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "project"
        self.folder.mkdir()
        self._sim = folder / "sim"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GPUCI_"))}
        self.env.update(
            GPUCI_SIM_STATE=str(self._sim),
            GPUCI_STATE_DIR=str(folder / "ledger"),
            GPUCI_SIM_CARDS="16GiB",
            COLUMNS="120",
        )
        self.env.pop("CI", None)  # pytest prints more there.
        self._started: list[subprocess.Popen[str]] = []
        shutil.copy(Path(__file__).with_name("probe.py"), self.folder)
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        imports = "import os, time, pytest, probe\n" if path.name.startswith(("test_", "conftest")) else ""
        path.write_text(imports + textwrap.dedent(text), encoding="utf-8")

    def start(self, *command: str) -> subprocess.Popen[str]:
        """Starts pytest, gpuci or any other program, as the leader of a process group."""
        program = {"pytest": [sys.executable, "-m", "pytest"], "gpuci": [str(PROGRAM)]}.get(command[0], [command[0]])
        process = subprocess.Popen(
            [*program, *command[1:]],
            cwd=self.folder,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def finish(self, process: subprocess.Popen[str]) -> Ended:
        out, _ = process.communicate()
        return Ended(process.returncode, out)

    def run(self, *command: str) -> Ended:
        return self.finish(self.start(*command))

    def gpuci(self, *arguments: str, jobs: int = 2) -> Ended:
        return self.run("pytest", "--gpuci", f"--gpuci-jobs={jobs}", *arguments)

    def close(self) -> None:
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, 9)
                process.communicate()

    def junit(self, name: str) -> dict[str, list[str]]:
        """Returns the kinds of problem in each case. No case may be there twice."""
        cases = list(ElementTree.parse(self.folder / name).iter("testcase"))
        problems = ("failure", "error", "skipped")
        found = {f"{c.get('classname')}::{c.get('name')}": [x.tag for x in c if x.tag in problems] for c in cases}
        assert len(found) == len(cases)
        return found

    def results(self, folder: str = "gpuci-results") -> dict[str, Any]:
        """Returns the latest run's results, by the last part of each test's name."""
        tests = json.loads((self.folder / folder / "results.json").read_text())["tests"]
        return {test["name"].rpartition("::")[2]: test for test in tests}

    def peak(self, test: str, card: int = 0) -> int:
        return int(self.results()[test]["records"][-1]["cards"][card]["peak_mib"])

    def logged(self, what: str) -> list[dict[str, Any]]:
        return [entry for entry in _json_lines(self.folder / "probe.log") if entry["what"] == what]

    def refusals(self) -> int:
        """Returns how many allocations the driver has refused."""
        return sum(event["event"] == "oom" for event in _json_lines(self._sim / "record"))

    def forget_log(self) -> None:
        (self.folder / "probe.log").unlink(missing_ok=True)


def _json_lines(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def until(condition: Callable[[], object]) -> None:
    """Waits for an event. The suite's timeout bounds the wait."""
    while not condition():
        time.sleep(0.02)


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
