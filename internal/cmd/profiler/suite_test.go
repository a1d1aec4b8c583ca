package profiler

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// pinned puts the folder of one of the environment's programs, which Bazel names, on PATH.
func pinned(t *testing.T, command *exec.Cmd, program string) *exec.Cmd {
	if os.Getenv("TEST_SRCDIR") != "" {
		folder := filepath.Dir(testenv.File(t, "../gpuci_environment/bin/"+program))
		command.Env = append(command.Env, "PATH="+folder+":"+os.Getenv("PATH"))
	}
	return command
}

func TestCTestKeepsItsMeaning(t *testing.T) {
	p := newProject(t)
	p.write("CTestTestfile.cmake", `
add_test(setup touch ready)
add_test(uses sh -c "test -e ready && WORK alloc=100MiB hold=400ms")
add_test(cleanup rm ready)
add_test(inverted false)
add_test(skips sh -c "exit 77")
add_test(off false)
set_tests_properties(setup PROPERTIES FIXTURES_SETUP f)
set_tests_properties(uses PROPERTIES FIXTURES_REQUIRED f)
set_tests_properties(cleanup PROPERTIES FIXTURES_CLEANUP f)
set_tests_properties(inverted PROPERTIES WILL_FAIL ON)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(off PROPERTIES DISABLED ON)`)
	p.Run(pinned(t, p.tool("profiler", "run", "--ctest", ".", "--runs", "2"), "ctest")).Want(0)
	const cpu = "0 MiB x0, 2 runs"
	wantProfile(t, p.dir, map[string]string{"setup": cpu, "cleanup": cpu, "inverted": cpu, "uses": "228 MiB x1, 2 runs", "skips": "unknown, 1 runs"})
}

func TestPytest(t *testing.T) {
	p := newProject(t)
	p.write("test_a.py", "import os\ndef test_gpu(): assert os.system('WORK alloc=100MiB hold=400ms') == 0\ndef test_left_out(): assert False\n")
	p.Run(pinned(t, p.tool("profiler", "run", "--pytest", "test_a.py", "--per-test", "--runs", "1", "--", "-k", "gpu"), "pytest")).Want(0)
	wantProfile(t, p.dir, map[string]string{"test_a.py::test_gpu": "228 MiB x1, 1 runs"})
}

// A team that keeps `ctest -j` has the wrapper in every test's command, also while it profiles.
func TestPlainCTestSharesTheCardsByTheRules(t *testing.T) {
	p := newProject(t, testenv.Cards("2x4GiB"))
	declare := func(name, steps string) string {
		return fmt.Sprintf("add_test(%s %s -- WORK %s hold=400ms)\n", name, testenv.Tool(t, "wrapper"), steps)
	}
	suite := func(small string) (tests string) {
		for i := range 3 {
			tests += declare(fmt.Sprint("small", i), "alloc=200MiB "+small) + declare(fmt.Sprint("large", i), "alloc=2500MiB")
		}
		return tests + declare("whole", "alloc=3700MiB") + declare("pair", "need=2 alloc-each=100MiB")
	}
	p.write("CTestTestfile.cmake", suite(""))
	p.Run(pinned(t, p.tool("profiler", "run", "--ctest", ".", "--runs", "1"), "ctest")).Want(0)
	testenv.WantText(t, p.Run(p.tool("ruler", "--output", "rules.cmake")).Want(0).Stderr, "7 shared, 1 exclusive", "rules.resources.json: 2 x 4032 MiB")

	// The three small tests wait for each other, on two cards. CTest starts the costliest first.
	p.Machine = testenv.NewMachine(t, testenv.Cards("2x4GiB"))
	p.write("CTestTestfile.cmake", suite("meet=3:together")+declare("new", "alloc-each=10MiB")+
		"set(program_TESTS new)\ninclude([["+p.dir+"/rules.cmake]])\nset_tests_properties(small0 small1 small2 PROPERTIES COST 1000)")
	ctest := p.Command("sh", "-c", "GPUCI_RECORD_DIR=records ctest -j16 --output-on-failure")
	ctest.Dir = p.dir
	p.Run(pinned(t, ctest, "ctest")).Want(0)
	wantSafeSharing(t, p.Record(), "")

	testenv.WantText(t, p.profiler(0, "merge", "records"), "9 tests (1 new")
	if got := briefs(t, p.dir)["new"]; got != "138 MiB x2, 1 runs" {
		t.Errorf("the new test's ordinary run gave %q", got)
	}
}

// wantSafeSharing checks a run of the tests small0 to 2, large0 to 2, whole, pair and new.
func wantSafeSharing(t *testing.T, r *testenv.Record, prefix string) {
	t.Helper()
	cards := func(name string) int { return len(r.Cards(prefix + name)) }
	alone := func(name string) bool { return len(r.Neighbours(prefix+name)) == 0 }
	overlap := func(a, b string) bool { return r.Overlap(prefix+a, prefix+b) }
	for claim, holds := range map[string]bool{
		"shared tests overlap":               overlap("small0", "small1") || overlap("small0", "small2") || overlap("small1", "small2"),
		"an exclusive test is alone":         cards("whole") == 1 && alone("whole"),
		"a new test has all cards to itself": cards("new") == 2 && alone("new"),
		"a test that would skip gets two":    cards("pair") == 2,
		"no test runs out of memory":         len(r.OOMs()) == 0 && cards("large0")+cards("large1")+cards("large2") == 3,
	} {
		if !holds {
			t.Errorf("it is not so that %s:\n%v", claim, r)
		}
	}
}
