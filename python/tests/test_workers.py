"""A worker that dies, or that differs from the others, never makes a run pass."""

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
