package runner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

var (
	ctestLine  = regexp.MustCompile(`(?m)Test +#\d+: (\S+) \.*[\w ]*(?:\*\*\*| )(Passed|Failed|Exception|Timeout|Skipped|Not Run \(Disabled\)|Not Run)`)
	ctestWords = verdicts{
		"Passed": suite.Passed, "Failed": suite.Failed, "Exception": suite.Failed, "Timeout": suite.TimedOut,
		"Skipped": suite.Skipped, "Not Run (Disabled)": suite.Disabled, "Not Run": suite.NotRun,
	}
)

// plainCTest returns the verdicts of the real ctest.
func (p *project) plainCTest(args ...string) verdicts {
	got := verdicts{}
	output := p.Run(p.command("ctest", append([]string{"--test-dir", "build"}, args...)...)).Stdout
	for _, match := range ctestLine.FindAllStringSubmatch(output, -1) {
		got[match[1]] = ctestWords[match[2]]
	}
	return got
}

func (p *project) ruleForAll(names verdicts, rule rules.Rule) {
	all := map[string]rules.Rule{}
	for name := range names {
		all[name] = rule
	}
	p.rules(all)
}

func TestVerdictsAreThoseOfPlainCTest(t *testing.T) {
	p := newProject(t, "16GiB")
	p.env = append(p.env, "GONE=here")
	p.configure("internal/testrun/runner/testdata/verdicts")
	want := p.plainCTest("-j8", "-C", "Release")
	if len(want) < 75 {
		t.Fatalf("ctest gave only %d verdicts", len(want))
	}
	for name, verdict := range want {
		if !strings.HasPrefix(name, string(verdict)+".") {
			t.Errorf("ctest gives %s the verdict %s", name, verdict)
		}
	}
	// One at a time with no rules, then as a first run that confirms its failures, then under rules.
	for i, run := range []func(int, ...string) testenv.Result{p.run, p.test, p.run} {
		for _, made := range []string{"built", "first", "second"} {
			p.must(os.Remove(p.path("build/" + made)))
		}
		if i == 2 {
			p.ruleForAll(want, shared(64, 0.1))
		}
		run(1, "--jobs", "8", "-C", "Release")
		p.wantVerdicts(want)
	}
}

func TestFiltersSelectWhatCTestSelects(t *testing.T) {
	p := newProject(t, "16GiB")
	p.configure("internal/testrun/runner/testdata/verdicts")
	for _, filter := range [][]string{
		{"-R", "^passed.fixture_user$"},
		{"-R", "will_fail", "-E", "^(failed|timeout)"},
		{"-L", "fast"},
		{"-L", "fast", "-L", "^db$"},
	} {
		want := p.plainCTest(filter...)
		p.run(0, filter...)
		p.wantVerdicts(want)
	}
	p.run(0, "-L", "fast", "--label-exclude", "db")
	p.wantVerdicts(verdicts{"passed.disabled_user": suite.Passed, "disabled.setup": suite.Disabled})
	testenv.WantText(t, p.run(2, "-R", "no_such_test").Stderr, "no tests were selected")
	testenv.WantText(t, p.run(2, "-R", "^disabled.plain$").Stderr, "no tests were selected but disabled ones")
	testenv.WantText(t, p.run(2, "-E", "a(").Stderr, "-E", "not a CMake regular expression")
}

func TestRandomExpressionsMatchAsInCTest(t *testing.T) {
	p := newProject(t, "16GiB")
	random := rand.New(rand.NewPCG(1, 1))
	some := func(most int, choices ...string) (text string) {
		for range 1 + random.IntN(most) {
			text += choices[random.IntN(len(choices))]
		}
		return text
	}
	var script strings.Builder
	for i := range 200 {
		output := some(8, "a", "d", "1", "{2}", ".", `\`, "-", "]", " ", "\n", "aa")
		pattern := some(3, "a", "a*", "d+", "1?", ".", "^", "$", `\d`, `\.`, `\n`, "a{2}", "[a-d]", "[^a]", `[\d]`, "[a-]", "(a|1)", "|d", "\n", `\\`)
		fmt.Fprintf(&script, "add_test(t%d printf %%s [==[x%s]==])\nset_tests_properties(t%[1]d PROPERTIES PASS_REGULAR_EXPRESSION [==[\n%[3]s]==])\n", i, output, pattern)
	}
	p.testfile(script.String())
	want := p.plainCTest("-j4")
	p.ruleForAll(want, cpu)
	p.run(1)
	p.wantVerdicts(want)
	if passed := p.results().Count(suite.Passed); len(want) != 200 || passed < 40 || passed > 160 {
		t.Errorf("%d of %d match, which shows little", passed, len(want))
	}
}

// TestThreeCommands follows the manual on the example, with the runner's first profile.
func TestThreeCommands(t *testing.T) {
	p := newProject(t, "3x4GiB")
	p.configure("examples/ctest")
	testenv.WantText(t, p.run(0).Stdout, "10 passed, 0 failed", "Simulated")
	if most := p.wantNoOOM().MostAtOnce(); most != 1 {
		t.Errorf("with no rules, %d tests shared a card", most)
	}
	p.Run(p.command(testenv.Tool(t, "ruler"), "--profile", "gpu_profile.json", "--format", "json", "--output", "rules.json")).Want(0)
	p.run(0, "--rules", "rules.json")
	p.wantNoOOM()
	got := map[string]string{}
	for _, test := range p.results().Tests {
		if ran := test.Records[0]; ran.Group != rules.CPU {
			got[test.Name] = fmt.Sprint(ran.Group, " on ", len(ran.Cards))
		}
	}
	want := map[string]string{"allreduce": "shared on 2", "benchmark": "exclusive on 3", "train": "shared on 1"}
	for _, op := range []string{"add", "matmul", "softmax", "conv"} {
		want["op_"+op] = "shared on 1"
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("tests on the cards (-want +got):\n%s", diff)
	}
}

func TestPaddleLabelsSetTheCards(t *testing.T) {
	p := newProject(t, "4x4GiB")
	p.testfile(`foreach(type DIST EXCLUSIVE DIST:NIGHTLY INFER)
		add_test(${type} $ENV{W} alloc-each=2MiB)
		set_tests_properties(${type} PROPERTIES LABELS RUN_TYPE=${type})
	endforeach()`)
	p.rules(map[string]rules.Rule{"EXCLUSIVE": shared(256, 1), "DIST:NIGHTLY": cpu})
	p.run(0, "--gpus", "3")
	record := p.Record()
	for name, want := range map[string]int{"EXCLUSIVE": 4, "DIST:NIGHTLY": 2, "DIST": 2, "INFER": 3} {
		if cards := record.Cards(name); len(cards) != want || len(record.Neighbours(name)) > 0 {
			t.Errorf("%s had cards %v beside %v, want %d alone", name, cards, record.Neighbours(name), want)
		}
	}
}

func TestFailFastStopsTestsButCleansUp(t *testing.T) {
	p := newProject(t, "16GiB")
	p.testfile(`add_test(up true)
		add_test(slow $ENV{W} touch=started forever)
		add_test(bad $ENV{W} wait=started exit=1)
		add_test(later true)
		add_test(down true)
		add_test(unused_down true)
		set_tests_properties(up PROPERTIES FIXTURES_SETUP f)
		set_tests_properties(bad PROPERTIES FIXTURES_REQUIRED f)
		set_tests_properties(later PROPERTIES DEPENDS bad FIXTURES_REQUIRED g)
		set_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)
		set_tests_properties(unused_down PROPERTIES FIXTURES_CLEANUP g)`)
	want := verdicts{
		"up": suite.Passed, "slow": suite.Canceled, "bad": suite.Failed,
		"later": suite.Canceled, "down": suite.Passed, "unused_down": suite.Canceled,
	}
	p.ruleForAll(want, cpu)
	testenv.WantText(t, p.run(1, "--fail-fast").Stdout, "--fail-fast after bad")
	p.wantVerdicts(want)
}

func TestShardsCoverTheSuiteAndRepeatFixtures(t *testing.T) {
	p := newProject(t, "16GiB")
	p.testfile(`foreach(name up down long a b c d)
			add_test(${name} true)
		endforeach()
		set_tests_properties(up PROPERTIES FIXTURES_SETUP f)
		set_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)
		set_tests_properties(long a PROPERTIES FIXTURES_REQUIRED f)
		set_tests_properties(d PROPERTIES DEPENDS c)`)
	p.rules(map[string]rules.Rule{"up": cpu, "down": cpu, "long": shared(100, 9), "a": shared(100, 4), "b": shared(100, 4), "c": shared(100, 4), "d": shared(100, 4)})
	for shard, want := range map[string]string{"1/3": "down long up", "2/3": "c d", "3/3": "a b down up"} {
		p.run(0, "--shard", shard, "--output-dir", "gpuci-results")
		var names []string
		for _, test := range p.results().Tests {
			names = append(names, test.Name)
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("shard %s ran %v, want %s", shard, names, want)
		}
	}
	testenv.WantText(t, p.run(2, "--shard", "9/9").Stderr, "no tests were selected")
}

func TestTimeoutDefaults(t *testing.T) {
	p := newProject(t, "16GiB")
	p.testfile(`add_test(hangs sleep 600)
		add_test(unlimited sleep 1.2)
		set_tests_properties(unlimited PROPERTIES TIMEOUT 0)`)
	p.write("build/DartConfiguration.tcl", "TimeOut: 1\n")
	want := verdicts{"hangs": suite.TimedOut, "unlimited": suite.Passed}
	p.ruleForAll(want, cpu)
	p.run(1)
	p.wantVerdicts(want)
}

func TestDependencyCycleIsRefused(t *testing.T) {
	p := newProject(t, "16GiB")
	p.testfile(`add_test(a true)
		add_test(b true)
		set_tests_properties(a PROPERTIES DEPENDS b)
		set_tests_properties(b PROPERTIES DEPENDS a)`)
	testenv.WantText(t, p.run(2).Stderr, "cycle")
}
