"""Checks what examples/real/run produced.

verify.py verdicts OWN.xml GPUCI.xml    the two JUnit files have the same tests and verdicts
verify.py peaks PROFILE.json COUNT      the profile has that many tests, each with the peak in its name
"""

import json
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

# What a context costs on the simulated cards.
CONTEXT_MIB = 128


def dotted_name(case: ElementTree.Element) -> str:
    """Names a test as pytest's JUnit file does. gpuci's own file has the node ID."""
    group, name = case.get("classname", ""), case.get("name", "")
    if group != "gpuci":
        return f"{group}.{name}".lstrip(".")
    node, bracket, parameters = name.partition("[")
    path, *names = node.split("::")
    return ".".join([path.removesuffix(".py").replace("/", "."), *names]) + bracket + parameters


def read_verdicts(path: str) -> Counter[tuple[str, str]]:
    """Counts each pair of a test and its verdict, so that a test that ran twice shows."""
    verdicts: Counter[tuple[str, str]] = Counter()
    for case in ElementTree.parse(path).iter("testcase"):
        outcomes = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
        verdicts[dotted_name(case), "+".join(outcomes) or "passed"] += 1
    return verdicts


def compare_verdicts(own_path: str, gpuci_path: str) -> list[str]:
    own, gpuci = read_verdicts(own_path), read_verdicts(gpuci_path)
    problems = [] if any(verdict == "passed" for _, verdict in own) else ["no test passes under pytest alone"]
    problems += [f"only under pytest alone: {test} {verdict}" for test, verdict in own - gpuci]
    problems += [f"only under gpuci: {test} {verdict}" for test, verdict in gpuci - own]
    return problems


def compare_peaks(path: str, count: str) -> list[str]:
    tests = json.loads(Path(path).read_text())["tests"]
    tests.pop("(pytest collection)", None)  # The plugin also learns what importing the tests takes.
    problems = [] if len(tests) == int(count) else [f"the profile has {sorted(tests)}, and not {count} tests"]
    for name, test in tests.items():
        held, learnt = int(name.rpartition("_")[2]) + CONTEXT_MIB, test.get("peak_memory_mib")
        print(f"{name}: held {held} MiB, learnt {learnt} MiB (simulated)")
        if learnt != held:
            problems.append(f"{name} held {held} MiB, but its learnt peak is {learnt}")
    return problems


if __name__ == "__main__":
    check = {"verdicts": compare_verdicts, "peaks": compare_peaks}[sys.argv[1]]
    sys.exit("\n".join(check(sys.argv[2], sys.argv[3])) or 0)
