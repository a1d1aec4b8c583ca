"""The --pytest of `gpuci test`, which uses the plugin, and of `gpuci run`, which starts a process for each file."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from project import Ended, Project

ROOT = Path(__file__).parents[2]
INSTALLED = f"--pytest-command={sys.executable} -m pytest"
# The environment that the virtual one is made from has pytest and its plugins, but not the wheel.
BARE = f"--pytest-command={sys.base_prefix}/bin/python -m pytest"


@pytest.mark.oldest
@pytest.mark.parametrize("command", [BARE, INSTALLED], ids=["bare", "installed"])
def test_gpuci_test_brings_the_plugin(project: Project, command: str) -> None:
    project.write("unit/test_a.py", "def test_good(): probe.reach(500)\ndef test_unwanted(): pass")
    project.write("integ/test_b.py", "def test_bad(): assert 1 == 2")
    arguments = ["--pytest=unit", "--pytest=integ", "--jobs=2", "-E", "unwanted"]
    project.run("gpuci", "test", command, *arguments).want(1, "1 failed, 1 passed, 1 deselected")
    assert project.junit("gpuci-results/junit.xml") == {
        "gpuci::unit/test_a.py::test_good": [],
        "gpuci::integ/test_b.py::test_bad": ["failure"],
    }
    assert "assert 1 == 2" in (project.folder / "gpuci-results/junit.xml").read_text()
    assert project.peak("test_good") == 628


def test_the_flags_of_gpuci_test(project: Project) -> None:
    def run(*flags: str) -> Ended:
        return project.run("gpuci", "test", BARE, "--pytest=.", "--jobs=1", *flags)

    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(4))
        def test_n(n): probe.log("ran", n=n)
        def test_slow(): time.sleep(60 if os.path.exists("slow") else 0)
        """,
    )
    for shard in ("1/2", "2/2"):
        run(f"--shard={shard}", "--repeat=2").want(0)
    assert sorted(entry["n"] for entry in project.logged("ran")) == [0, 0, 1, 1, 2, 2, 3, 3]
    project.write("slow", "")
    run("--timeout=1").want(1, "timed out", "1 failed, 4 passed")
    (project.folder / "slow").unlink()
    out = run("--rerun-failed", "--json").want(0, "1 passed, 4 deselected").out
    assert [test["name"] for test in json.loads(out[out.index("\n{") :])["tests"]] == ["test_a.py::test_slow"]
    project.forget_log()
    run("--dry-run").want(0, "predicted")
    assert not project.logged("ran")
    run("--", "-k", "nothing").want(2, "no tests were selected")


def test_gpuci_test_says_what_to_install(project: Project) -> None:
    project.write("test_a.py", "def test_a(): pass")
    project.run("gpuci", "test", "--pytest=.", "--pytest-command=no-such-pytest").want(2, "pip install pytest")
    project.run("gpuci", "test", "--pytest=.", f"--pytest-command={sys.executable} -S -m pytest").want(2, "pip install")


def test_gpuci_test_refuses_a_process_for_each_test(project: Project) -> None:
    project.write("test_a.py", "def test_a(): pass")
    project.run("gpuci", "test", "--pytest=.", "--per-test").want(2, "--per-test is for gpuci run")


def test_the_guide(project: Project) -> None:
    """Runs the commands of docs/pytest.md on its own examples. The check has installed the wheel."""
    guide = (ROOT / "docs/pytest.md").read_text()
    shutil.copytree(ROOT / "examples/pytest", project.folder, dirs_exist_ok=True)
    project.write("tests/test_guide.py", "\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)))
    project.env["GPUCI_SIM_CARDS"] = "2x16GiB"
    commands = [line for block in re.findall(r"```sh\n(.*?)```", guide, re.DOTALL) for line in block.splitlines()]
    runs = [command for command in commands if command.startswith(("pytest", "gpuci"))]
    assert len(runs) >= 3
    for command in runs:
        program, *arguments = shlex.split(command, comments=True)
        project.run(program if program == "pytest" else str(Path(sys.executable).with_name(program)), *arguments).want(
            0
        )


def by_file(project: Project, *arguments: str) -> Ended:
    return project.run("gpuci", "run", BARE, *arguments)


@pytest.mark.oldest
def test_by_file_runs_just_the_listed_tests(project: Project) -> None:
    project.write("conftest.py", "def pytest_collection_modifyitems(items): del items[len(items) // 2 + 2 :]")
    for name in ("unit", "integ"):
        source = f"@pytest.mark.parametrize('n', range(6))\ndef test_{name}(n): probe.log('ran')"
        project.write(f"{name}/test_{name}.py", source)
    project.write("unit/lib.py", 'def test_for_zero(x):\n    """\n    >>> 1\n    1\n    """')
    arguments = ["--pytest=unit", "--pytest=integ", "--", "--doctest-modules"]
    by_file(project, *arguments).want(0, "3 passed", "one case for each file", "pytest --gpuci")
    assert len(project.logged("ran")) == 7


@pytest.mark.parametrize("flags", [[], ["--per-test"]], ids=["file", "test"])
def test_by_file_confirms_what_fewer_cards_leave_out(project: Project, flags: list[str]) -> None:
    project.env["GPUCI_SIM_CARDS"] = "2x16GiB"
    project.write(
        "test_a.py",
        "def test_old(): pass\n@pytest.mark.skipif(probe.cards() < 2, reason='')\ndef test_new(): assert False",
    )
    project.write(
        "test_b.py", "@pytest.mark.parametrize('card', range(probe.cards()))\ndef test_b(card): probe.log(card)"
    )
    names = ["test_a.py", "test_b.py", "test_a.py::test_new", "test_b.py::test_b[1]"]
    rules = {name: {"group": "shared", "memory_mib": 512, "gpus": 1} for name in names}
    project.write("rules.json", json.dumps({"kind": "rules", "version": 1, "tests": rules}))
    by_file(project, "--pytest=.", "--rules=rules.json", *flags).want(1, "1 failed")
    assert (project.folder / "probe.log").read_text().count('"what": 1') == 1


def test_by_file_collects_under_a_lease_and_keeps_groups_apart(project: Project) -> None:
    project.write("conftest.py", "probe.log('imported', lease=os.environ.get('GPUCI_LEASE'))")
    for name in "ab":
        source = "@pytest.mark.xdist_group('g')\ndef test_x(): os.mkdir('lock'); time.sleep(1); os.rmdir('lock')"
        project.write(f"test_{name}.py", source)
    rules = {f"test_{name}.py": {"group": "cpu"} for name in "ab"}
    project.write("rules.json", json.dumps({"kind": "rules", "version": 1, "tests": rules}))
    by_file(project, "--pytest=.", "--rules=rules.json", "--jobs=2", "--", "--junitxml=x.xml").want(0, "overwrites")
    assert project.logged("imported")[0]["lease"]
    by_file(project, "--pytest=.", "--", "--cov=probe").want(2, "--no-cov", "pytest --gpuci")
    by_file(project, "--pytest=toolz", "--", "--pyargs").want(2, "pytest --gpuci")


def test_by_file_refuses_a_listing_that_was_cut_short(project: Project) -> None:
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "raise KeyboardInterrupt\ndef test_b(): assert False")
    by_file(project, "--pytest=.").want(2, "could not list the tests", "KeyboardInterrupt")


@pytest.mark.oldest
def test_by_file_gives_each_process_its_own_part_of_basetemp(project: Project) -> None:
    for name in "ab":
        project.write(f"test_{name}.py", f"def test_{name}(tmp_path): (tmp_path / 'kept').touch()")
    project.env["PYTEST_ADDOPTS"] = "--basetemp=temp"
    by_file(project, "--pytest=.").want(0)
    assert len({path.resolve() for path in project.folder.glob("temp/**/kept")}) == 2


def test_by_file_marks_a_selection_in_the_configuration_as_filtered(project: Project) -> None:
    project.write("test_a.py", "def test_small(): probe.use(100)\ndef test_large(): probe.use(9000)")
    project.env["PYTEST_ADDOPTS"] = "-k small"
    by_file(project, "--pytest=.", "--profile=profile.json").want(0)
    assert json.loads((project.folder / "profile.json").read_text())["tests"]["test_a.py"]["runs"][0]["filtered"]
