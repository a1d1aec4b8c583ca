"""gpuci's main job on Windows, or under Wine by way of ./run.

It needs the archive's programs on PATH, the wheel installed, and the simulated driver in System32.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).parent
PYTHON = f'"{sys.executable}"'
WDDM = "2 8192 wddm 1200"
TCC = "2 8192 tcc 0"
CONTEXT_MIB = 200
# Two of the large tests do not fit in one card.
MIB = {"small 1": 500, "small 2": 500, "малый 3": 600, "large 1": 5000, "large 2": 5000, "large 3": 5000}
NO_WINDOW = 0x08000000

assert sys.platform == "win32"
real_windows = pytest.mark.skipif(hasattr(ctypes.windll.ntdll, "wine_get_version"), reason="needs real Windows")


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Works in a copy of the pytest example, in a folder with an awkward name."""
    # The default way to copy needs a call that Wine 8 lacks.
    monkeypatch.chdir(shutil.copytree(HERE.parent / "pytest", tmp_path / "my 測試 project", copy_function=shutil.copy))
    monkeypatch.setenv("GPUCI_STATE_DIR", str(tmp_path / "ledger"))
    monkeypatch.setenv("GPUCI_SIM_WINDOWS", WDDM)


def run(*argv: str, status: int = 0, console: bool = False) -> str:
    # Output goes to a file, so that nothing which outlives the command can keep the test waiting.
    with tempfile.TemporaryFile() as log:
        flags = NO_WINDOW if console else 0
        result = subprocess.run(argv, input=b"", stdout=log, stderr=log, timeout=300, check=False, creationflags=flags)
        log.seek(0)
        output = log.read().decode(errors="replace").replace("\r\n", "\n")
    print(">", *argv, "\n" + output)
    assert result.returncode == status
    return output


def write_commands(commands: dict[str, str]) -> None:
    """Saves a command file as Windows PowerShell does."""
    Path("tests.txt").write_text("".join(f"{name}\t{line}\n" for name, line in commands.items()), encoding="utf-16")


def allocate(mib: int, seconds: float = 1) -> str:
    return rf"{PYTHON} -S .\cuda_driver.py {mib} {seconds}"


def write_suite() -> None:
    write_commands({name: allocate(mib) for name, mib in MIB.items()} | {"cpu": "echo no card"})


def results() -> dict[str, Any]:
    return {test["name"]: test for test in json.loads(Path("gpuci-results/results.json").read_bytes())["tests"]}


def assert_shared_and_passed_at_once() -> None:
    tests = results().values()
    assert {(test["verdict"], len(test["records"])) for test in tests} == {("passed", 1)}
    assert any(test["records"][0].get("neighbours") for test in tests)


def test_profile_rules_and_run(monkeypatch: pytest.MonkeyPatch) -> None:
    write_suite()
    run("gpuci-profiler", "run", "--commands", "tests.txt", "--runs", "1")
    run("gpuci-ruler", "--output", "gpu_rules.json")
    # Here a wrong budget would fail a test, where WDDM would only slow it.
    monkeypatch.setenv("GPUCI_SIM_WINDOWS", TCC)
    run("gpuci-runner", "--commands", "tests.txt", "--rules", "gpu_rules.json", "--jobs", "6", "--no-retry")
    assert_shared_and_passed_at_once()
    assert results()["cpu"]["records"][0]["group"] == "cpu"


def test_gpuci_test_measures_alone_beside_a_desktop_and_then_shares() -> None:
    write_suite()
    output = run("gpuci", "test", "--commands", "tests.txt", "--jobs", "6")
    assert "waiting for" not in output
    for name, mib in MIB.items():
        (record,) = results()[name]["records"]
        assert record["method"] == "device"
        assert max(card["peak_mib"] for card in record["cards"]) == mib + CONTEXT_MIB
    run("gpuci", "test", "--commands", "tests.txt", "--jobs", "6")
    assert_shared_and_passed_at_once()


def test_a_wrong_budget_runs_out_of_memory_and_is_retried_alone(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("GPUCI_SIM_WINDOWS", "1 8192 tcc 0")
    wrap = ["gpuci-wrapper", "--memory", "1GiB", "--", sys.executable, "-u", "-c"]
    take = "import cuda_driver; cuda_driver.Buffer(5000); print('taken')"
    pipe = subprocess.PIPE
    with subprocess.Popen([*wrap, take + "; input()"], stdin=pipe, stdout=pipe, stderr=pipe) as first:
        assert first.stdout
        assert first.stdout.readline().strip() == b"taken"
        with subprocess.Popen([*wrap, take], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as second:
            assert second.stderr
            assert any(b"once more, alone" in line for line in second.stderr)
            # Its test dies with it, and both the lease and the memory are freed.
            first.kill()
            assert second.communicate(timeout=120)[0].strip() == b"taken"
            assert second.returncode == 0


def test_a_full_card_is_reported_although_nothing_fails() -> None:
    output = run("gpuci-wrapper", "--", sys.executable, "cuda_driver.py", "9000", "1")
    assert "slows a test instead of failing it" in output


def test_the_doctor_explains_wddm(monkeypatch: pytest.MonkeyPatch) -> None:
    output = run("gpuci", "doctor")
    assert "only runs alone are measured" in output
    assert "slows tests instead of failing them" in output
    monkeypatch.setenv("GPUCI_SIM_WINDOWS", TCC)
    assert "WDDM" not in run("gpuci", "doctor")


def test_a_driver_library_beside_the_program_is_not_loaded() -> None:
    system = Path(os.environ["SYSTEMROOT"], "System32")
    shutil.copy(system / "nvcuda.dll", "nvml.dll")  # It loads, and has none of NVML's functions.
    shutil.copy(str(shutil.which("gpuci-wrapper")), "wrapper.exe")
    assert "Simulated GPU" in run(r".\wrapper.exe", "--doctor")


@pytest.mark.parametrize("code", [256, 0xC0000005])
def test_the_wrapper_passes_on_all_of_an_exit_code(code: int) -> None:
    leave = f"import ctypes; ctypes.windll.kernel32.ExitProcess(ctypes.c_uint({code}))"
    run("gpuci-wrapper", "--", sys.executable, "-c", leave, status=code)


def test_the_wrapper_finds_its_test_in_bazels_manifest(monkeypatch: pytest.MonkeyPatch) -> None:
    Path("MANIFEST").write_text(f"main/pkg/test.exe {Path(sys.executable).as_posix()}\n", encoding="utf-8")
    monkeypatch.setenv("RUNFILES_MANIFEST_ONLY", "1")
    monkeypatch.setenv("RUNFILES_MANIFEST_FILE", os.path.abspath("MANIFEST"))
    monkeypatch.setenv("TEST_WORKSPACE", "main")
    assert "42" in run("gpuci-wrapper", "--", "pkg/test.exe", "-c", "print(6 * 7)").splitlines()


def test_a_test_that_is_killed_has_not_passed() -> None:
    write_commands({"hangs": allocate(100, seconds=600)})
    run("gpuci", "test", "--commands", "tests.txt", "--timeout", "1s", "--no-retry", status=1)
    assert results()["hangs"]["verdict"] == "timeout"
    assert results()["hangs"]["records"][0]["exit_code"] != 0


def test_ctrl_c_ends_a_run_with_its_results_written() -> None:
    # Python itself makes the file, since Wine can lose track of a process that is interrupted as it starts.
    write_commands({"hangs": f"{PYTHON} -c \"import time; open('started', 'w').close(); time.sleep(600)\""})
    interrupt = [sys.executable, str(HERE / "interrupt.py"), "started"]
    run(*interrupt, "gpuci", "test", "--commands", "tests.txt", status=3, console=True)
    assert results()["hangs"]["verdict"] == "canceled"


def test_the_pytest_plugin() -> None:
    assert "6 passed" in run(sys.executable, "-m", "pytest", "--gpuci", "--gpuci-jobs", "2")
    run("gpuci", "test", "--pytest", ".", "--pytest-command", f"{PYTHON} -m pytest", "--jobs", "2")
    assert [test["verdict"] for test in results().values()] == ["passed"] * 6


def test_the_bench_says_that_it_is_for_linux() -> None:
    assert "Linux" in run("gpuci", "bench", status=3)


@real_windows
def test_ctest_with_a_configuration() -> None:
    add_test = f"add_test(NAME gpu CONFIGURATIONS Release COMMAND [[{sys.executable}]] ../cuda_driver.py 500 0.5)"
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(example NONE)", "enable_testing()", add_test]
    Path("CMakeLists.txt").write_text("\n".join(lines), encoding="utf-8")
    run("cmake", "-S", ".", "-B", "build")
    run("gpuci", "test", "--ctest", "build", "-C", "Release")
    assert results()["gpu"]["verdict"] == "passed"
