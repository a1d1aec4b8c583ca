"""The checks of examples/remote/run, on the files in its work folder.

Usage: check.py WORK_FOLDER CHECK...
"""

import json
import pathlib
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]

WORK = pathlib.Path(sys.argv[1])
SUITE = pathlib.Path(__file__).parents[1] / "suite"


def tests_of(path: pathlib.Path) -> dict[str, Object]:
    """Returns the tests of a profile or a JSON rules file."""
    return dict(json.loads(path.read_text())["tests"])


GROUPS = {test: rule["group"] for test, rule in tests_of(SUITE / "gpu_rules.json").items()}
GPU_TESTS = {test for test, group in GROUPS.items() if group != "cpu"}


def expect(claim: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"FAILED: {claim}\n  got:  {got}\n  want: {want}")
    print(f"ok: {claim}", flush=True)


def objects(name: str) -> Iterator[Object]:
    """Yields the JSON objects of a file that holds one after another."""
    text, decoder, start = (WORK / name).read_text(), json.JSONDecoder(), 0
    while (start := text.find("{", start)) >= 0:
        value, start = decoder.raw_decode(text, start)
        yield value


def placement(spawn: Object) -> tuple[str, dict[str, str]]:
    """Returns where an action of Bazel's execution log ran, and the properties sent with it."""
    return spawn["runner"], {entry["name"]: entry["value"] for entry in spawn["platform"]["properties"]}


def test_runs(log: str) -> dict[str, Object]:
    """Returns each test's run, leaving out the action that writes its test.xml."""
    return {s["targetLabel"]: s for s in objects(log) if s["commandArgs"][0].endswith("/test-setup.sh")}


def compilation() -> None:
    ran = {(s["mnemonic"], s["targetLabel"]): placement(s) for s in objects("compile.json")}
    for kind, action in {
        "a Go package": ("GoCompilePkg", "//internal/size:size"),
        "a cgo package": ("GoCompilePkg", "//cuda/driver:driver"),
        "a CUDA kernel": ("CudaCompile", "//cuda/example:example"),
        "a GPU test": ("CppLink", "//examples/suite:peer_copy_test"),
    }.items():
        expect(f"{kind} was built remotely, on the default pool", ran.get(action), ("remote", {"pool": "default"}))


def gate() -> None:
    """Returns once every GPU test waits in the ledger."""
    deadline = time.monotonic() + 300
    waiting: set[str] = set()
    while waiting != GPU_TESTS and time.monotonic() < deadline:
        time.sleep(0.2)
        status = json.loads(subprocess.check_output([WORK / "wrapper", "--status", "--json"]))
        waiting = {waiter["name"] for card in status["cards"] for waiter in card["waiters"]}
    expect(f"despite their tags, all {len(GPU_TESTS)} GPU tests were on the worker at once", waiting, GPU_TESTS)


def properties() -> None:
    expect("the suite has tests of every group", set(GROUPS.values()), {"cpu", "shared", "exclusive"})
    expect(
        "every test ran remotely, with its group's properties",
        {test: placement(spawn) for test, spawn in test_runs("first.json").items()},
        {test: ("remote", {"pool": "gpu-" + group}) for test, group in GROUPS.items()},
    )


def sharing() -> None:
    events = list(objects("cards/record"))
    live: dict[int, tuple[str, int]] = {}
    pairs = set()
    for event in events:
        if event["event"] == "open":
            others = {test for test, card in live.values() if card == event["card"] and test != event["test"]}
            pairs |= {(GROUPS[event["test"]], GROUPS[test]) for test in others}
            live[event["context"]] = event["test"], event["card"]
        elif event["event"] == "release":
            del live[event["context"]]
    expect("the driver saw every GPU test", {event["test"] for event in events}, GPU_TESTS)
    expect("shared tests overlapped, and no exclusive test had a neighbour", pairs, {("shared", "shared")})
    expect("no test ran out of memory", [event["test"] for event in events if event["event"] == "oom"], [])


def cache() -> None:
    runners = {test: spawn["runner"] for test, spawn in test_runs("second.json").items()}
    expect("the second run came from the remote cache", runners, dict.fromkeys(GROUPS, "remote cache hit"))


def profile() -> None:
    expect(
        "the profiler's runs were remote",
        {spawn["runner"] for spawn in test_runs("profiling.json").values()},
        {"remote"},
    )
    local = tests_of(SUITE / "gpu_profile.json")
    expect(
        "peaks measured on the worker came back, equal to those of the checked-in profile",
        {name: test.get("peak_memory_mib") for name, test in tests_of(WORK / "profile.json").items()},
        {name: local[name]["peak_memory_mib"] for name in (WORK / "profiled.txt").read_text().split()},
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in [compilation, gate, properties, sharing, cache, profile]}
    for name in sys.argv[2:]:
        checks[name]()
