"""A process that dies, or a worker that differs from the others, never makes a run pass."""

from project import Project


def test_a_crash_in_the_last_teardown_is_an_error(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        @pytest.fixture(scope="session")
        def server():
            yield
            os._exit(9)
        @pytest.mark.parametrize("n", range(2))
        def test_a(server, n): pass
        """,
    )
    project.gpuci("--junitxml=out.xml", jobs=1).want(1, "2 passed, 1 error", "exited with status 9")
    results = project.results()
    assert [test["verdict"] for test in results.values()] == ["passed", "failed"]
    assert "exited with status 9" in results["test_a[1]"]["reason"]


def test_the_joined_results_of_shards_have_the_errors_of_collection_and_teardown(project: Project) -> None:
    project.write("test_broken.py", "import no_such_module")
    project.write("test_optional.py", "pytest.importorskip('no_such_module')")
    project.write(
        "test_a.py",
        """
        @pytest.fixture(scope="session")
        def server():
            yield
            raise OSError("still in use")
        @pytest.mark.parametrize("n", range(4))
        def test_a(server, n): pass
        """,
    )
    project.gpuci("--gpuci-args=--shard=1/2 --output-dir=1", "--continue-on-collection-errors", jobs=1).want(1)
    project.gpuci("--gpuci-args=--shard=2/2 --output-dir=2", jobs=1).want(2, "1 error during collection")
    for shard, verdicts in (("1", "failed failed passed skipped"), ("2", "canceled canceled failed")):
        assert sorted(test["verdict"] for test in project.results(shard).values()) == verdicts.split()
    project.run("gpuci", "run", "report", "1/results.json", "2/results.json").want(0, "no_such_module", "still in use")


def test_a_suite_of_which_nothing_imports_has_results(project: Project) -> None:
    project.write("test_a.py", "import no_such_module")
    project.gpuci("-x", jobs=1).want(2, "no_such_module")
    assert project.results()["test_a.py"]["verdict"] == "failed"


def test_another_test_does_not_stand_in_for_one_that_a_worker_lacks(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        pytestmark = pytest.mark.xdist_group("in order")
        def test_ends_its_worker(): open("replaced", "w").close(); os._exit(1)
        @pytest.mark.parametrize("name", ["good"] if os.path.exists("replaced") else ["bad", "good"])
        def test_a(name): assert name == "good"
        """,
    )
    project.gpuci("--junitxml=out.xml", jobs=1).want(1, "did not collect it")
    cases = project.junit("out.xml")
    assert (cases["test_a::test_a[bad]"], cases["test_a::test_a[good]"]) == (["failure"], [])


def test_the_death_of_the_engine_fails_the_run(project: Project) -> None:
    project.write(
        "conftest.py",
        """
        def pytest_runtest_logreport(report):
            if controller := config.pluginmanager.get_plugin("gpuci-controller"): controller._engine._process.kill()
        def pytest_sessionstart(session):
            global config
            config = session.config
        """,
    )
    project.write("test_a.py", "def test_first(): pass\ndef test_never_ends(): probe.await_file('never')")
    project.gpuci().want(3, "its engine ended before the run did")
