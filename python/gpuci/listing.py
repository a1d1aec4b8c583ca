"""Describes a worker's collected tests to the engine, and finds them again in other workers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pytest

# A test's file, its node ID, and how many tests with both came before it.
Key = tuple[str, str, int]


def keyed(items: Iterable[pytest.Item]) -> Iterator[tuple[Key, pytest.Item]]:
    seen: Counter[tuple[str, str]] = Counter()
    for item in items:
        name = (str(item.path), item.nodeid)
        yield (*name, seen[name]), item
        seen[name] += 1


class Finder:
    """Finds the tests that one worker selected among those that another collected.

    Hooks may select differently in each worker, so deselected tests are searched too. A test whose
    parameters print differently in each process is found by its position, unless the test there is
    another of those selected.
    """

    def __init__(self, selected: list[pytest.Item], collected: list[pytest.Item]) -> None:
        self._selected = list(selected)
        self._by_key = {**dict(keyed(collected)), **dict(keyed(selected))}

    def expect(self, keys: list[Key]) -> None:
        """Takes the run's selection."""
        self._keys, self._taken = keys, set(map(self._by_key.get, keys))

    def find(self, position: int) -> pytest.Item | None:
        key = self._keys[position]
        if item := self._by_key.get(key):
            return item
        for item in self._selected[position : position + 1]:
            if item not in self._taken and item.nodeid.partition("[")[0] == key[1].partition("[")[0]:
                return item
        return None


def describe(item: pytest.Item, keep_together: str) -> dict[str, Any]:
    """Returns the engine's view of a test. keep_together is the value of xdist's --dist."""
    test: dict[str, Any] = {"name": item.nodeid, "file": str(item.path), **_overruled(item)}
    if groups := _groups(item, keep_together):
        test["groups"] = groups
    info = getattr(item, "_fixtureinfo", None)
    used = [definitions[-1] for definitions in info.name2fixturedefs.values() if definitions] if info else []
    if shared := [{"name": fixture_name(item, f), "session": f.scope == "session"} for f in used if is_shared(f)]:
        test["fixtures"] = shared
    if any(fixture.argname == "gpuci_budget" for fixture in used):
        test["reads_budget"] = True
    return test


def _groups(item: pytest.Item, keep_together: str) -> list[str]:
    marks = item.iter_markers("xdist_group")
    groups = [f"@{mark.args[0] if mark.args else mark.kwargs.get('name', 'default')}" for mark in marks]
    if keep_together == "loadfile":
        groups.append(str(item.path))
    elif keep_together == "loadscope" and item.parent:
        groups.append(f"{item.path} {item.parent.nodeid}")
    return groups


def _overruled(item: pytest.Item) -> dict[str, Any]:
    """Reads the gpuci markers. For each argument, the marker closest to the test wins."""
    given: dict[str, Any] = {}
    for mark in item.iter_markers("gpuci"):
        if mark.args:
            raise _bad_marker(item, "name its arguments, as in gpuci(memory='9GiB')")
        given = {**mark.kwargs, **given}
    memory, gpus, exclusive = given.pop("memory", None), given.pop("gpus", None), given.pop("exclusive", False)
    if given:
        raise _bad_marker(item, f"it takes memory, gpus and exclusive, not {', '.join(given)}")
    if memory is not None and type(memory) not in (int, str):
        raise _bad_marker(item, f"memory={memory!r} is neither a whole number of MiB nor a size like '9GiB'")
    if gpus not in (None, "all") and (type(gpus) is not int or not 0 < gpus <= 1024):
        raise _bad_marker(item, f"gpus={gpus!r} is neither a number from 1 to 1024 nor 'all'")
    if not isinstance(exclusive, bool):
        raise _bad_marker(item, f"exclusive={exclusive!r} is neither True nor False")
    fields = {"memory": f"{memory}MiB" if isinstance(memory, int) else memory, "gpus": -1 if gpus == "all" else gpus}
    return {name: value for name, value in {**fields, "exclusive": exclusive or None}.items() if value is not None}


def _bad_marker(item: pytest.Item, problem: str) -> pytest.UsageError:
    return pytest.UsageError(f"{item.nodeid}: the gpuci marker: {problem}")


def is_shared(fixture: Any) -> bool:  # noqa: ANN401 - pytest 7 does not export FixtureDef.
    """Reports whether a fixture outlives a test and runs the user's code, as setUpClass does too."""
    if fixture.scope == "function":
        return False
    package = (getattr(fixture.func, "__module__", None) or "").partition(".")[0]
    return package not in ("_pytest", "xdist", "gpuci") or fixture.argname.startswith(("_xunit_", "_unittest_"))


def fixture_name(item: pytest.Item, fixture: Any) -> str:  # noqa: ANN401
    """Names the instance of a shared fixture that a test uses."""
    owner: pytest.Collector | None = None
    if fixture.scope == "class":
        owner = item.getparent(pytest.Class)
    if fixture.scope in ("class", "module"):
        owner = owner or item.getparent(pytest.Module)
    name = f"{owner.nodeid if owner else fixture.baseid}::{fixture.argname}"
    callspec = getattr(item, "callspec", None)
    if callspec and fixture.argname in callspec.params:
        name += f"[{callspec.indices[fixture.argname]}]"
    return name
