"""What the plugin learns and leases. The simulated driver's own record shows who ran out of memory."""

import json
import os
import signal

import pytest
from project import Project, is_running, until

CONTEXT_MIB = 128

# A framework that keeps freed memory in a pool until it is asked for it.
POOLING_FRAMEWORK = """
    import probe
    class cuda:
        pool = []
        def empty_cache():
            while cuda.pool: probe.free(cuda.pool.pop())
"""


@pytest.mark.oldest
def test_the_first_run_repairs_its_misses_and_the_second_has_none(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        probe.cards()  # As skipif(torch.cuda...) does.
        @pytest.mark.parametrize("n", range(2))
        def test_large(n):
            try:
                with probe.measured(9000): probe.log("tried"); probe.await_logged("tried", 2)
            except RuntimeError: probe.log("tried"); raise
        @pytest.mark.parametrize("n", range(4))
        def test_small(n): probe.reach(300)
        """,
    )
    project.gpuci("--junitxml=out.xml", jobs=3).want(0, "6 passed", "ALONE test_a.py::test_large", "out of GPU memory")
    assert "passed-alone" in (project.folder / "out.xml").read_text()
    assert [project.peak(f"test_large[{n}]") for n in range(2)] == [9000 + CONTEXT_MIB] * 2
    assert project.peak("test_small[3]") == 300 + CONTEXT_MIB
    refused = project.refusals()
    assert "ALONE" not in project.gpuci(jobs=3).want(0, "6 passed").out
    assert project.refusals() == refused
    assert "test_small[3]" in (project.folder / "gpuci-results/report.html").read_text()


@pytest.mark.parametrize("timing", ["", "realistic,free=2s"], ids=["quick", "slow"])
def test_cached_memory_is_returned_and_a_large_worker_is_replaced(project: Project, timing: str) -> None:
    project.env["GPUCI_SIM_TIMING"] = timing
    project.write("torch.py", POOLING_FRAMEWORK)
    project.write(
        "test_a.py",
        """
        import torch
        pytestmark = pytest.mark.xdist_group("in order")
        def test_pools(): probe.log("ran"); torch.cuda.pool.append(probe.allocate(9000)); time.sleep(0.1)
        def test_keeps(): probe.log("ran"); probe.allocate(8000); time.sleep(0.1)
        def test_last(): probe.log("ran"); probe.reach(10000)
        """,
    )
    project.gpuci(jobs=1).want(0)
    pools, keeps, last = (entry["pid"] for entry in project.logged("ran"))
    assert pools == keeps != last
    peaks = [project.peak(name) - CONTEXT_MIB for name in ("test_pools", "test_keeps", "test_last")]
    assert (peaks, project.refusals()) == ([9000, 8000, 10000], 0)


@pytest.mark.oldest
def test_a_costly_fixture_is_set_up_once_and_counted(project: Project) -> None:
    project.write(
        "test_model.py",
        """
        @pytest.fixture(scope="module")
        def model():
            probe.log("loaded")
            with probe.holding(6000):
                time.sleep(0.5)
                yield
        @pytest.mark.parametrize("n", range(6))
        def test_model(model, n): probe.reach(100)
        """,
    )
    project.write(
        "test_long.py",
        """
        @pytest.mark.parametrize("n", range(6))
        def test_long(n):
            probe.log("ran")
            while len({line.split(",")[1] for line in open("probe.log") if "ran" in line}) < 2: time.sleep(0.01)
            time.sleep(0.1)
        """,
    )
    for _ in range(2):
        project.forget_log()
        project.gpuci(jobs=3).want(0)
        assert len(project.logged("loaded")) == 1
        assert project.peak("test_model[5]") == 6100 + CONTEXT_MIB
        assert project.peak("test_long[5]") <= CONTEXT_MIB


def test_a_broken_context_fails_one_test(project: Project) -> None:
    project.env["GPUCI_SIM_FAULTS"] = "fail call=set code=700"
    project.write(
        "test_a.py",
        """
        pytestmark = pytest.mark.xdist_group("in order")
        def test_breaks():
            probe.call("cuMemsetD8_v2", probe.allocate(1), 0, probe.ctypes.c_size_t(1))
            probe.call("cuCtxSynchronize")
        def test_next(): probe.use(100, 0)
        """,
    )
    assert "ALONE" not in project.gpuci(jobs=1).want(1, "1 failed, 1 passed", "700").out


def test_a_lost_card_is_the_fault_of_the_machine(project: Project) -> None:
    project.env["GPUCI_SIM_CARDS"] = "2x16GiB"
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(4))
        def test_a(n):
            with probe.holding(100):
                if os.environ["CUDA_VISIBLE_DEVICES"] == "1,0":
                    with open(os.environ["GPUCI_SIM_STATE"] + "/faults", "w") as faults: faults.write("lost card=1")
                while not os.path.exists(os.environ["GPUCI_SIM_STATE"] + "/faults"): time.sleep(0.01)
                time.sleep(0.2)
        """,
    )
    project.gpuci().want(3, "4 passed", "Machine fault")


def test_idle_workers_make_way_for_a_test_that_fills_the_card(project: Project) -> None:
    project.env["GPUCI_SIM_CARDS"] = "16GiB:context=1GiB"
    project.write(
        "test_a.py",
        """
        probe.free(probe.allocate(1))
        @pytest.mark.gpuci(memory=15100)
        def test_full(): probe.use(14000)
        @pytest.mark.gpuci(memory=1200)
        @pytest.mark.parametrize("n", range(4))
        def test_small(n): probe.use(10, 0.1)
        """,
    )
    project.gpuci(jobs=3).want(0, "5 passed")
    assert project.refusals() == 0


@pytest.mark.parametrize(("lag", "timing"), [(0.7, ""), (0, "list=40ms")], ids=["slow import", "rare lists"])
def test_contexts_that_have_not_been_seen_yet_are_counted(project: Project, lag: float, timing: str) -> None:
    """The test fits beside one other context. The two that come are late, or not yet in a process list."""
    project.env.update(GPUCI_SIM_CARDS="16GiB:context=1GiB", GPUCI_SIM_TIMING=timing)
    project.write(
        "test_a.py",
        f"""
        probe.log("began")
        probe.await_logged("began", 3)
        if os.environ["PYTEST_XDIST_WORKER"] != "gw0": time.sleep({lag})
        try: probe.free(probe.allocate(1))
        finally: probe.log("imported")
        @pytest.mark.gpuci(memory=15100)
        def test_full():
            with probe.holding(14000): probe.await_logged("imported", 3)
        """,
    )
    project.gpuci(jobs=3).want(0, "1 passed")
    assert project.refusals() == 0


def test_memory_that_is_freed_late_does_not_hide_behind_an_unused_budget(project: Project) -> None:
    project.env["GPUCI_SIM_TIMING"] = "free=1500ms"
    project.write(
        "test_a.py",
        """
        @pytest.mark.gpuci(memory=9000)
        def test_allocates_last():
            probe.await_logged("kept", 2)
            probe.use(8800, 0)
        @pytest.mark.gpuci(memory=6200)
        @pytest.mark.parametrize("n", range(2))
        def test_keeps(n): probe.allocate(6000); probe.log("kept")
        """,
    )
    project.gpuci(jobs=3).want(0, "3 passed")
    assert project.refusals() == 0


@pytest.mark.oldest
def test_no_test_is_hidden_for_want_of_cards(project: Project) -> None:
    project.env["GPUCI_SIM_CARDS"] = "2x16GiB"
    old = "def test_old(): probe.reach(500)\ndef test_second_card(): probe.reach(700, card=1)\n"
    project.write("test_a.py", old)
    project.gpuci().want(0)
    assert (project.peak("test_old"), project.peak("test_second_card", card=1)) == (628, 828)
    new = """
@pytest.mark.skipif(probe.cards() < 2, reason="needs two")
def test_new(): assert False
@pytest.mark.parametrize("card", range(probe.cards()))
def test_each(card): assert os.environ["CUDA_VISIBLE_DEVICES"] in ("0,1", "1,0")
"""
    project.write("test_a.py", old + new)
    project.gpuci().want(1, "1 failed, 4 passed")


def test_a_skip_for_want_of_memory_is_confirmed_alone(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        def test_holds():
            with probe.holding(9000):
                open("held", "w").close()
                probe.await_file("tried")
                time.sleep(0.5)
        def test_shy():
            probe.await_file("held")
            try: probe.use(9000)
            except RuntimeError: pytest.skip("not enough memory")
            finally: open("tried", "w").close()
        """,
    )
    project.gpuci().want(0, "2 passed", "ALONE test_a.py::test_shy")


def test_a_module_that_fills_the_card_is_imported_by_as_many_workers_as_fit(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        try: probe.allocate(9000)
        except RuntimeError: pytest.skip("no memory", allow_module_level=True)
        time.sleep(0.5)
        @pytest.mark.parametrize("n", range(3))
        def test_a(n): pass
        """,
    )
    project.gpuci().want(0, "3 passed")
    refused = project.refusals()
    project.gpuci().want(0, "3 passed")
    assert project.refusals() == refused


def test_imports_wait_for_a_lease_and_get_the_allocator_settings(project: Project) -> None:
    project.write("conftest.py", "probe.log('imported', setting=os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'])")
    project.write("test_a.py", "def test_a(): pass")
    project.write("other.py", "import probe\nprobe.log('holding'); probe.await_file('go'); probe.log('released')")
    project.write("other.txt", "python other.py")
    other = project.start("gpuci", "run", "--commands=other.txt", "--output-dir=other")
    until(lambda: project.logged("holding"))
    waiting = project.start("pytest", "--gpuci", "--gpuci-jobs=1")
    until(lambda: "pytest" in project.run("gpuci", "status").out)
    project.write("go", "")
    project.finish(other).want(0)
    project.finish(waiting).want(0)
    for entry in project.logged("imported"):
        assert entry["time"] > project.logged("released")[0]["time"]
        assert entry["setting"] == "false"


def test_two_jobs_whose_leases_grow_both_finish(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        probe.free(probe.allocate(1))
        @pytest.mark.gpuci(memory=400)
        def test_meet():
            probe.log("ran")
            while os.path.exists("together") and len(open("probe.log").readlines()) < 2: time.sleep(0.01)
            time.sleep(0.4)
        @pytest.mark.gpuci(exclusive=True)
        def test_full(): probe.use(15900, 0.1)
        """,
    )
    project.gpuci("-k", "meet", jobs=1).want(0)
    project.forget_log()
    project.write("together", "")
    jobs = [project.start("pytest", "--gpuci", "--gpuci-jobs=1", f"--gpuci-args=--output-dir={n}") for n in "ab"]
    for job in jobs:
        project.finish(job).want(0, "2 passed")
    assert project.refusals() == 0


@pytest.mark.oldest
def test_markers_and_the_budget(project: Project) -> None:
    project.write(
        "test_a.py",
        """
        pytestmark = pytest.mark.gpuci(memory="4GiB")
        @pytest.fixture(scope="module")
        def engine(gpuci_budget): return gpuci_budget.mib
        def timed(name):
            probe.log("began", name=name); probe.use(100); probe.log("ended", name=name)
        def test_inherits(gpuci_budget, engine):
            assert engine == gpuci_budget.mib == int(os.environ["GPUCI_BUDGET_MIB"]) == 4096
            assert 0.25 <= gpuci_budget.fraction < 0.26
            timed("shared")
        @pytest.mark.gpuci(memory=1000)
        def test_own(gpuci_budget): assert gpuci_budget.mib == 1000; timed("shared")
        @pytest.mark.gpuci(exclusive=True)
        def test_alone(gpuci_budget): assert gpuci_budget.fraction > 0.99; timed("alone")
        """,
    )
    project.gpuci(jobs=3).want(0)
    events = sorted(project.logged("began") + project.logged("ended"), key=lambda entry: entry["time"])
    began = next(i for i, entry in enumerate(events) if entry["name"] == "alone")
    assert events[began + 1]["name"] == "alone"
    assert sum(1 if entry["what"] == "began" else -1 for entry in events[:began]) == 0
    assert project.results()["test_own"]["records"][0]["budget_mib"] == 1000


def test_a_driver_that_cannot_tell_processes_apart(project: Project) -> None:
    project.env["GPUCI_SIM_PROCESSES"] = "not-available"
    project.write("test_a.py", "@pytest.mark.parametrize('mib', [9000, 8000])\ndef test_a(mib): probe.reach(mib)")
    for _ in range(2):
        project.gpuci().want(0, "2 passed")
    refused = project.refusals()
    project.gpuci().want(0, "2 passed")
    assert project.refusals() == refused


def test_on_an_integrated_gpu_workers_reserve_host_memory_and_a_kill_is_confirmed(project: Project) -> None:
    project.env["GPUCI_SIM_CARDS"] = "16GiB:integrated"
    project.write(
        "test_a.py",
        """
        weights = b"x" * (300 << 20)
        @pytest.mark.gpuci(memory=200)
        def test_killed_once():
            if os.path.exists("kill"): return
            probe.log("ran")
            probe.await_file("kill")
            os.kill(os.getpid(), 9)
        """,
    )

    def reserved() -> int:
        card = json.loads(project.run("gpuci", "status", "--json").out)["cards"][0]
        return card["holders"][0].get("budget_mib", 0)

    run = project.start("pytest", "--gpuci", "--gpuci-jobs=1")
    until(lambda: project.logged("ran") and reserved())  # It collects on the whole card.
    assert reserved() == 200 + 512 + 1024  # The test, its worker, and pytest's own process.
    project.write("kill", "")
    project.finish(run).want(0, "1 passed", "ALONE test_a.py::test_killed_once", "ran out of GPU memory")


def test_a_machine_with_no_gpu_runs_in_parallel(project: Project) -> None:
    del project.env["LD_LIBRARY_PATH"]
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(2))
        def test_meet(n):
            probe.log("ran")
            while len(open("probe.log").readlines()) < 2: time.sleep(0.01)
        """,
    )
    project.gpuci().want(0, "no NVIDIA GPU")
    project.env["GPUCI_DRIVER"] = "real"
    project.gpuci().want(3, "GPUCI_DRIVER=real")


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_an_interrupted_run_ends_its_workers_and_keeps_what_it_learnt(project: Project, how: str) -> None:
    project.write(
        "test_a.py",
        """
        def test_done(): probe.reach(500)
        def test_hangs():
            probe.log("ran")
            probe.await_file("go")
        """,
    )
    run = project.start("pytest", "--gpuci", "--gpuci-jobs=1")
    until(lambda: project.logged("ran"))
    if how == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
        project.finish(run).want(2, "KeyboardInterrupt", "1 passed")
    else:
        run.kill()
    until(lambda: not is_running(project.logged("ran")[0]["pid"]))
    until((project.folder / "gpuci-results/results.json").exists)
    assert {name: test["verdict"] for name, test in project.results().items()} == {
        "test_done": "passed",
        "test_hangs": "canceled",
    }
    project.gpuci("-k", "done", jobs=1).want(0)
    assert project.results()["test_done"]["records"][0]["group"] == "shared"
