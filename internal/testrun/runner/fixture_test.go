package runner_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func TestMain(m *testing.M) {
	testenv.AddCTestToPath()
	os.Exit(m.Run())
}

// project is a user's folder on a simulated machine.
type project struct {
	*testenv.Machine
	t    *testing.T
	dir  string
	env  []string
	args []string // The source, and the rules if there are any.
}

func newProject(t *testing.T, cards string) *project {
	t.Helper()
	t.Parallel()
	m := testenv.NewMachine(t, testenv.Cards(cards))
	return &project{Machine: m, t: t, dir: t.TempDir(), env: []string{"W=" + m.Workload, "PYTHONDONTWRITEBYTECODE=1", "PYTEST_ADDOPTS=-p no:cacheprovider"}}
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) write(name, text string) {
	p.t.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	p.must(os.WriteFile(p.path(name), []byte(text), 0o666))
}

func (p *project) read(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(p.path(name))
	p.must(err)
	return string(text)
}

// commands makes a command file the source. $W in a line is the workload program.
func (p *project) commands(lines ...string) {
	p.write("tests.txt", strings.Join(lines, "\n"))
	p.args = append(p.args, "--commands", "tests.txt")
}

// testfile makes a CTest script the source, with no need to configure.
func (p *project) testfile(script string) {
	p.write("build/CTestTestfile.cmake", script)
	p.args = append(p.args, "--ctest", "build")
}

// configure makes a CMake project of the repository the source.
func (p *project) configure(source string) {
	p.t.Helper()
	dir := filepath.Dir(testenv.File(p.t, source+"/CMakeLists.txt"))
	p.Run(p.command("cmake", "-S", dir, "-B", "build", "-DCMAKE_MAKE_PROGRAM=true")).Want(0)
	p.args = append(p.args, "--ctest", "build")
}

func (p *project) rules(tests map[string]rules.Rule) {
	set := rules.New()
	set.Tests = tests
	p.must(document.WriteJSON(p.path("rules.json"), set))
	p.args = append(p.args, "--rules", "rules.json")
}

func (p *project) command(program string, args ...string) *exec.Cmd {
	cmd := p.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, p.Env(p.env...)
	return cmd
}

func (p *project) runner(args ...string) *exec.Cmd {
	return p.command(testenv.Tool(p.t, "runner"), append(p.args[:len(p.args):len(p.args)], args...)...)
}

func (p *project) run(status int, args ...string) testenv.Result {
	p.t.Helper()
	return p.Run(p.runner(args...)).Want(status)
}

// gpuci is `gpuci test`.
func (p *project) gpuci(args ...string) *exec.Cmd {
	return p.command(testenv.Tool(p.t, "gpuci"), slices.Concat([]string{"test"}, p.args, args)...)
}

func (p *project) test(status int, args ...string) testenv.Result {
	p.t.Helper()
	return p.Run(p.gpuci(args...)).Want(status)
}

func (p *project) result(name string) report.Result {
	p.t.Helper()
	tests := p.results().Tests
	at := slices.IndexFunc(tests, func(test report.Result) bool { return test.Name == name })
	if at < 0 {
		p.t.Fatalf("%s has no result", name)
	}
	return tests[at]
}

func (p *project) results() *report.Run {
	p.t.Helper()
	run, err := report.Load(p.path("gpuci-results/results.json"))
	p.must(err)
	return run
}

type verdicts = map[string]suite.Verdict

func (p *project) verdicts() verdicts {
	p.t.Helper()
	got := verdicts{}
	for _, test := range p.results().Tests {
		got[test.Name] = test.Verdict
	}
	return got
}

func (p *project) wantVerdicts(want verdicts) {
	p.t.Helper()
	if diff := cmp.Diff(want, p.verdicts()); diff != "" {
		p.t.Errorf("verdicts (-want +got):\n%s", diff)
	}
}

func (p *project) wantNoOOM() *testenv.Record {
	p.t.Helper()
	record := p.Record()
	if len(record.OOMs()) > 0 {
		p.t.Errorf("a test ran out of memory:\n%s", record)
	}
	return record
}

var cpu = rules.Rule{Group: rules.CPU, Seconds: 0.1}

func shared(mib int64, seconds float64) rules.Rule {
	return rules.Rule{Group: rules.Shared, MemoryMiB: mib, GPUs: 1, Seconds: seconds}
}

// alike returns command lines and rules for count tests named prefix0, prefix1 and so on.
func alike(into map[string]rules.Rule, prefix string, count int, rule rules.Rule, command string) []string {
	var lines []string
	for i := range count {
		name := fmt.Sprint(prefix, i)
		into[name], lines = rule, append(lines, name+"\t"+command)
	}
	return lines
}
