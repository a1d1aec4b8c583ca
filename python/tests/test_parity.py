"""`pytest --gpuci` is pytest: the same tests, outcomes, exit status and output."""

import re

import pytest
from project import Project

MIXED = """
    import unittest, warnings

    @pytest.fixture
    def bad_setup(): raise OSError("no setup")
    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("no teardown")

    @pytest.mark.parametrize("word", {"set", "order", "differs", "by", "process", "é[]::"})
    def test_words(word, tmp_path): assert tmp_path.is_dir()
    def test_fails():
        print("captured")
        assert [1, 2] == [1, 3]
    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    @pytest.mark.skip(reason="never")
    def test_skip(): pass
    @pytest.mark.xfail(reason="known")
    def test_xfail(): assert False
    @pytest.mark.xfail(strict=True)
    def test_xpass(): pass
    class OwnWarning(UserWarning): pass
    def test_warns(): warnings.warn("mind this", OwnWarning)
    def test_option(request): assert request.config.getoption("--answer") == "4 2"
    def test_property(record_property): record_property("when", unittest.TestCase)
    def test_unwanted(): assert False
    class TestCase(unittest.TestCase):
        @classmethod
        def setUpClass(cls): cls.steps = []
        def test_1(self): self.steps.append(1)
        def test_2(self): self.assertEqual(self.steps, [1])
"""


def comparable(out: str) -> list[str]:
    """Returns the lines of a verbose run without what may differ: order, times, addresses and gpuci's section."""
    out = re.sub(r"=+ gpuci =+\n(?:[^=].*\n)*", "", out)
    out = re.sub(r" *\[ *\d+%\]|0x[0-9a-f]+| in [\d.]+s|\w+\.xml|[-=]{2,}", "", out)
    return sorted(line.strip() for line in out.splitlines() if line.strip())


@pytest.mark.oldest
def test_output_and_junit_are_those_of_plain_pytest(project: Project) -> None:
    project.write(
        "pytest.ini",
        "[pytest]\npythonpath = .\ntestpaths = unit lib\naddopts = --doctest-modules\njunit_family = xunit1\n",
    )
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--answer')")
    project.write("unit/test_mixed.py", MIXED)
    project.write("unit/test_optional.py", "pytest.importorskip('no_such_module')")
    project.write("lib/maths.py", 'def test_for_zero(x):\n    """\n    >>> 1 + 1\n    2\n    """')
    project.write("elsewhere/test_outside.py", "def test_outside(): assert False")
    arguments = ["-v", "-rA", "-k", "not unwanted", "--answer=4 2"]
    plain = project.run("pytest", *arguments, "--junitxml=own.xml").want(1, "1 deselected", "maths.test_for_zero")
    shared = project.gpuci(*arguments, "--junitxml=new.xml").want(1)
    assert comparable(shared.out) == comparable(plain.out)
    assert project.junit("new.xml") == project.junit("own.xml")
    assert project.results()["unit/test_optional.py"]["verdict"] == "skipped"
    assert project.results()["test_fails"]["confirmation"] == "confirmed"


@pytest.mark.oldest
@pytest.mark.parametrize(
    ("source", "arguments", "status", "phrase"),
    [
        ("import no_such_module", [], 2, "Interrupted: 1 error during collection"),
        ("import no_such_module", ["--continue-on-collection-errors"], 1, "1 passed, 1 error"),
        ("", ["-k", "nothing"], 5, "1 deselected"),
        ("", ["test_a.py::test_missing"], 4, "not found"),
        ("def test_exit(): pytest.exit('enough', 7)", [], 7, "enough"),
        ("def test_stop(): raise KeyboardInterrupt", [], 2, "KeyboardInterrupt"),
        ("", ["--collect-only"], 0, "<Function test_good>"),
        ("def test_prints(): print('seen at once')", ["-s"], 0, "seen at once"),
        (
            "@pytest.fixture(scope='session')\ndef f():\n yield\n raise OSError('late')\ndef test_f(f): pass",
            [],
            1,
            "2 passed, 1 error",
        ),
    ],
    ids=["import", "continue", "none", "missing", "exit", "interrupt", "collect", "print", "teardown"],
)
def test_exit_status(project: Project, source: str, arguments: list[str], status: int, phrase: str) -> None:
    project.write("test_a.py", source)
    project.write("test_b.py", "def test_good(): pass")
    project.gpuci(*arguments, jobs=1).want(status, phrase)
    if "1 error" in phrase:
        assert [test["verdict"] for test in project.results().values()].count("failed") == 1


@pytest.mark.oldest
def test_first_failure_stops_the_run_and_is_the_last_failed(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        def test_bad(): assert os.path.exists("mended")
        @pytest.mark.parametrize("n", range(200))
        def test_later(n): time.sleep(0.02)
        """,
    )
    out = project.gpuci("-x").want(1, "stopping after 1 failures", "1 failed").out
    assert "200 passed" not in out
    project.write("mended", "")
    project.gpuci("--lf").want(0, "rerun previous 1 failure", " 1 passed")


def test_selection_happens_once(project: Project) -> None:
    project.write(
        "conftest.py",
        """
        import random
        def pytest_collection_modifyitems(items): items[:] = random.SystemRandom().sample(items, 6)
        """,
    )
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(40))
        def test_n(n):
            probe.log("ran", n=n)
            while len({line.split('"pid": ')[1].split(",")[0] for line in open("probe.log")}) < 2: time.sleep(0.01)
        """,
    )
    project.gpuci().want(0, "6 passed")
    assert sorted(f"test_n[{entry['n']}]" for entry in project.logged("ran")) == sorted(project.results())


def test_ids_may_differ_between_processes(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", [f"{os.getpid()}-{i}" for i in range(4)])
        def test_n(n):
            probe.log("ran", n=n[-1])
            while len(open("probe.log").readlines()) < 2: time.sleep(0.01)
        """,
    )
    project.gpuci().want(0, "4 passed")
    assert sorted(entry["n"] for entry in project.logged("ran")) == list("0123")


@pytest.mark.oldest
def test_a_crash_or_a_timeout_fails_one_test(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        pytestmark = pytest.mark.xdist_group("one batch")
        def test_before(): pass
        def test_crash(): os.kill(os.getpid(), 9)
        @pytest.mark.timeout(0.3)
        def test_hang(): time.sleep(60)
        def test_after(): pass
        """,
    )
    project.gpuci("--junitxml=out.xml", jobs=1).want(1, "2 failed, 2 passed", "killed by SIGKILL", "Timeout")
    assert project.junit("out.xml") == {
        "test_a::test_before": [],
        "test_a::test_crash": ["failure"],
        "test_a::test_hang": ["failure"],
        "test_a::test_after": [],
    }


def test_a_crash_during_collection_is_an_error(project: Project) -> None:
    project.write("test_a.py", "os._exit(9)")
    project.gpuci().want(3, "cannot be collected", "exited with status 9")


@pytest.mark.oldest
def test_reruns_also_follow_a_crash(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        def first_time(name):
            return not os.path.exists(name) and not open(name, "w").close()
        @pytest.mark.flaky(reruns=1)
        def test_fails_once(): assert not first_time("failed")
        @pytest.mark.flaky(reruns=1)
        def test_crashes_once():
            if first_time("crashed"): os._exit(1)
        """,
    )
    project.gpuci(jobs=1).want(0, "2 passed, 2 rerun")


@pytest.mark.oldest
def test_coverage_is_combined(project: Project) -> None:
    project.write("lib.py", "def a():\n    return 1\ndef b():\n    return 2\n")
    # test_a leaves its worker large, so that worker's data must outlive its replacement.
    project.write("test_a.py", "import lib\ndef test_a(): lib.a(); probe.allocate(6000); time.sleep(0.1)")
    project.write("test_b.py", "import lib\ndef test_b(): lib.b()")
    project.gpuci("--cov=lib", "--cov-fail-under=100").want(0, "100%")
    project.gpuci("--cov=lib", "--cov-fail-under=100", "test_b.py", jobs=1).want(1, "75")


@pytest.mark.oldest
def test_a_group_runs_in_order_in_one_worker(project: Project) -> None:
    for name, mib in (("a", 9000), ("b", 1)):
        source = f"""
            @pytest.mark.xdist_group("database")
            @pytest.mark.parametrize("n", range(2))
            def test_{name}(n): probe.log("ran", name=f"{name}{{n}}"); probe.use({mib}, 0.1)
            """
        project.write(f"test_{name}.py", source)
    for _ in range(2):
        project.forget_log()
        project.run("pytest", "--gpuci", "-n", "2", "--dist=loadgroup", "-v").want(0, "test_a[0] PASSED")
        assert [entry["name"] for entry in project.logged("ran")] == ["a0", "a1", "b0", "b1"]
        assert len({entry["pid"] for entry in project.logged("ran")}) == 1


@pytest.mark.oldest
def test_it_does_nothing_unless_asked(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        import sys
        @pytest.mark.gpuci(memory="1GiB")
        def test_a(gpuci_budget):
            assert (gpuci_budget.mib, gpuci_budget.fraction) == (None, 1.0)
            assert "gpuci.controller" not in sys.modules and "GPUCI_LEASE" not in os.environ
        """,
    )
    project.run("pytest", "--strict-markers").want(0)
    project.env["GPUCI_DISABLE"] = "1"
    project.gpuci().want(0)
    assert not [*project.folder.glob("*gpuci*")]


@pytest.mark.parametrize(
    ("marker", "arguments", "phrase"),
    [
        ("memory='lots'", [], 'test_a.py::test_a: the gpuci marker: memory: size "lots"'),
        ("gpus=0", [], "gpus=0 is neither"),
        ("memroy=1", [], "not memroy"),
        ("", ["--gpuci-jobs=0"], "not a whole number of 1 or more"),
        ("", ["--gpuci-args=--no-such-flag"], "--no-such-flag"),
        ("", ["--tx=ssh=host"], "cannot take --tx"),
        ("", ["-p", "no:xdist"], "add -p xdist"),
    ],
)
def test_bad_input_is_named(project: Project, marker: str, arguments: list[str], phrase: str) -> None:
    project.write("test_a.py", f"@pytest.mark.gpuci({marker})\ndef test_a(): pass")
    project.gpuci(*arguments, jobs=1).want(4, phrase)
