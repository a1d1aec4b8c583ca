"""Times `pytest --gpuci` beside plain pytest and pytest-xdist on a simulated card, and prints Markdown.

Usage: python/run benchmark [gpu | cpu | scale]...    (default: all)

Each figure is one run's wall time, from the start of pytest to its exit. Every test must pass.
"""

from __future__ import annotations

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMPORT_SECONDS = 2.5
FILES, TESTS_PER_FILE, LARGE_EVERY = 20, 12, 6
GPU_WORKERS = 8

# It is slow to import and starts CUDA. Both the import and the tests wait, and use no core.
FRAMEWORK = f"""
import time, probe
time.sleep({IMPORT_SECONDS})
probe.cards()

def run(mib, seconds):
    address = probe.allocate(mib)
    time.sleep(seconds)
    probe.free(address)
"""

# The groups that a person would write for xdist. With HAND_GROUPS=2, tests of up to 5 GiB form a second one.
GROUPS = """
import os, pytest

def pytest_itemcollected(item):
    mib, groups = item.callspec.params["mib"], os.environ.get("HAND_GROUPS")
    if groups and mib >= 3072:
        item.add_marker(pytest.mark.xdist_group("medium" if groups == "2" and mib <= 5120 else "large"))
"""


class Suite:
    def __init__(self, folder: Path, *arguments: str) -> None:
        self.folder, self._arguments = folder, arguments
        folder.mkdir()
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8")

    def time(self, *arguments: str, **variables: str) -> float:
        machine = {"GPUCI_SIM_STATE": str(self.folder / "sim"), "GPUCI_STATE_DIR": str(self.folder / "ledger")}
        env = {**os.environ, **machine, "GPUCI_SIM_CARDS": "16GiB", **variables}
        command = [sys.executable, "-m", "pytest", "-q", *self._arguments, *arguments]
        start = time.perf_counter()
        ended = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, check=False)
        if ended.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{ended.stdout[-4000:]}{ended.stderr}")
        return time.perf_counter() - start

    def compile(self) -> None:
        """Fills Python's bytecode cache, which the first contender would otherwise pay for."""
        self.time("--collect-only")

    def time_gpuci(self, workers: int) -> tuple[float, float]:
        """Returns the times of the first run and the second."""
        arguments = ("--gpuci", f"--gpuci-jobs={workers}")
        return self.time(*arguments), self.time(*arguments)


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def gpu(work: Path) -> None:
    suite, draw = Suite(work / "gpu"), random.Random(1)
    shutil.copy(Path(__file__).parent / "tests/probe.py", suite.folder)
    suite.write("framework.py", FRAMEWORK)
    suite.write("conftest.py", GROUPS)
    for file in range(FILES):
        cases = [
            (draw.randint(3072, 9216), round(draw.uniform(0.5, 1.0), 3))
            if (file + case) % LARGE_EVERY == 0
            else (draw.randint(16, 128), round(draw.uniform(0.02, 0.1), 3))
            for case in range(TESTS_PER_FILE)
        ]
        test = f"@pytest.mark.parametrize('mib, seconds', {cases})\ndef test(mib, seconds): framework.run(mib, seconds)"
        suite.write(f"test_{file}.py", f"import pytest, framework\n{test}\n")
    suite.compile()
    xdist = (f"-n{GPU_WORKERS}", "--dist=loadgroup")
    plain, one_group, two_groups = (
        suite.time(),
        suite.time(*xdist, HAND_GROUPS="1"),
        suite.time(*xdist, HAND_GROUPS="2"),
    )
    first, second = suite.time_gpuci(GPU_WORKERS)
    title = (
        f"{FILES * TESTS_PER_FILE} tests behind a {IMPORT_SECONDS} s import that starts CUDA, with {GPU_WORKERS} "
        "workers on a simulated 16 GiB card. A sixth hold 3 to 9 GiB for 0.5 to 1 s, and the rest up to 128 MiB for "
        "0.02 to 0.1 s."
    )
    header(title, "run", "seconds", "of plain pytest", "of xdist with one group")
    for name, seconds in (
        ("plain pytest", plain),
        ("xdist, the large tests in one group", one_group),
        ("xdist, in two groups by size", two_groups),
        ("`--gpuci`, first run", first),
        ("`--gpuci`, second run", second),
    ):
        row(name, seconds, seconds / plain, seconds / one_group)


def cpu(work: Path) -> None:
    workers = os.cpu_count() or 1
    title = f"Suites that use no GPU, with {workers} workers, in seconds."
    header(title, "suite", "xdist", "`--gpuci`, first run", "second run", "1.15 of xdist, plus 1 s")
    for package in ("toolz", "networkx.classes"):
        suite = Suite(work / package, "--pyargs", package)
        suite.compile()
        xdist = suite.time(f"-n{workers}")
        row(package, xdist, *suite.time_gpuci(workers), 1.15 * xdist + 1)


def scale(work: Path) -> None:
    workers = os.cpu_count() or 1
    title = f"Empty tests, 100 in a file, with {workers} workers, in milliseconds for each test."
    header(title, "tests", "xdist", "`--gpuci`, first run", "second run")
    for count in (2_000, 20_000):
        suite = Suite(work / str(count), "-pno:rerunfailures", "-pno:timeout", "-pno:pytest_cov")
        for file in range(count // 100):
            suite.write(
                f"test_{file}.py", "import pytest\n@pytest.mark.parametrize('n', range(100))\ndef test(n): pass\n"
            )
        times = (suite.time(f"-n{workers}"), *suite.time_gpuci(workers))
        row(f"{count:,}", *(1000 * seconds / count for seconds in times))


def main(names: list[str]) -> None:
    parts = {part.__name__: part for part in (gpu, cpu, scale)}
    if set(names) - set(parts):
        sys.exit(f"the parts are: {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as work:
        for name in names or parts:
            parts[name](Path(work))


if __name__ == "__main__":
    main(sys.argv[1:])
