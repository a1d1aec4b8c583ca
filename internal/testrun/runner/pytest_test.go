package runner_test

import (
	"path/filepath"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func TestPytestExample(t *testing.T) {
	p := newProject(t, "4GiB")
	// A copy, since pytest would follow Bazel's links out of the folder.
	p.Run(p.command("cp", "-RL", filepath.Dir(testenv.File(t, "examples/pytest/pytest.ini")), "tests")).Want(0)
	p.run(0, "--pytest", "tests")
	p.wantVerdicts(verdicts{
		"test_shapes.py": suite.Passed, "test_layers.py": suite.Passed,
		"test_model.py": suite.Passed, "test_replicas.py": suite.Skipped,
	})
	if held := p.wantNoOOM().Of("test_layers.py"); len(held) != 1 || held[0].PeakMiB < 400 {
		t.Errorf("test_layers.py held %+v, want one process with 400 MiB", held)
	}
	p.run(0, "--pytest", "tests", "--per-test", "-E", "replicas", "--", "-m", "not slow", "-k", "not shape")
	p.wantVerdicts(verdicts{
		"test_layers.py::test_weights_survive[200]": suite.Passed,
		"test_layers.py::test_weights_survive[400]": suite.Passed,
	})
}

func TestPytestKeepsItsMeaningFileByFile(t *testing.T) {
	p := newProject(t, "4GiB")
	p.write("tests/conftest.py", `import pytest
def pytest_addoption(parser): parser.addoption("--answer")
@pytest.fixture
def answer(request): return request.config.getoption("--answer")
`)
	p.write("tests/deep/test_option.py", "def test_answer(answer): assert answer == '4 2'\n")
	p.write("tests/test_broken.py", "import no_such_module\n")
	p.write("tests/test_optional.py", "import pytest\npytest.importorskip('no_such_module')\n")
	p.write("tests/test_mixed.py", "def test_good(): pass\ndef test_bad(): assert 1 == 2\n")
	p.write("elsewhere/.keep", "")
	cmd := p.runner("--pytest", "../tests", "--output-dir", "../gpuci-results", "--", "-vv", "--answer=4 2")
	cmd.Dir = p.path("elsewhere")
	testenv.WantText(t, p.Run(cmd).Want(1).Stdout, "No module named 'no_such_module'", "assert 1 == 2")
	p.wantVerdicts(verdicts{
		"tests/deep/test_option.py": suite.Passed, "tests/test_broken.py": suite.Failed,
		"tests/test_optional.py": suite.Skipped, "tests/test_mixed.py": suite.Failed,
	})
	p.run(0, "--pytest", "tests/test_mixed.py::test_good", "--pytest-command", "env PYTHONHASHSEED=0 pytest")
	p.wantVerdicts(verdicts{"tests/test_mixed.py::test_good": suite.Passed})
	testenv.WantText(t, p.run(2, "--pytest", "tests", "--", "--no-such-option").Stderr, "unrecognized arguments")
	testenv.WantText(t, p.run(2, "--pytest", "tests/test_mixed.py", "--", "tests/deep").Stderr, "name the path tests/deep too")
}
