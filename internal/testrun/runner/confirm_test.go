package runner_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func (p *project) wantResult(name string, verdict suite.Verdict, confirmation report.Confirmation, attempts int) {
	p.t.Helper()
	if got := p.result(name); got.Verdict != verdict || got.Confirmation != confirmation || len(got.Records) != attempts {
		p.t.Errorf("%s: %s, confirmation %q, %d attempts; want %s, %q, %d", name, got.Verdict, got.Confirmation, len(got.Records), verdict, confirmation, attempts)
	}
}

// shy fails, without a word, whenever rude is running.
const (
	rude = "rude\ttouch busy ready; $W wait=tried; rm busy"
	shy  = "shy\t$W alloc=100MiB wait=ready hold=300ms; if [ -e busy ]; then touch tried; exit 1; fi"
)

func TestAnyFailureBesideNeighboursIsConfirmedAlone(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands(rude, shy)
	p.rules(map[string]rules.Rule{"rude": cpu}) // If it went unmeasured, it could not run beside a test that has a budget.
	testenv.WantText(t, p.test(0, "--jobs", "2").Stdout, "ALONE    shy: passed alone; while sharing it failed (exit status 1)", "2 passed (1 only alone), 0 failed")
	p.wantResult("shy", suite.Passed, report.PassedAlone, 2)
	testenv.WantText(t, p.read("gpuci-results/junit.xml"), `failures="0"`, `<property name="confirmation" value="passed-alone">`)
	testenv.WantText(t, p.read("gpuci-results/logs/shy.log"), "--- gpuci: failed (exit status 1) while sharing")

	p.must(os.Remove(p.path("tried")))
	p.must(os.Remove(p.path("ready")))
	p.test(0, "--jobs", "2")
	p.wantResult("shy", suite.Passed, report.PassedAlone, 2)

	// Twice is enough: it now has the machine to itself, whatever it clashes over.
	p.write("tests.txt", "rude\ttouch busy; $W hold=500ms; rm busy\n"+shy)
	p.test(0, "--jobs", "2")
	p.wantResult("shy", suite.Passed, "", 1)
}

func TestRunnerConfirmsOnlyIfAsked(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands(rude, shy)
	p.rules(map[string]rules.Rule{"rude": cpu, "shy": shared(512, 1)})
	p.run(1)
	p.wantResult("shy", suite.Failed, "", 1)
	p.must(os.Remove(p.path("tried")))
	p.must(os.Remove(p.path("ready")))
	p.run(0, "--confirm")
	p.wantResult("shy", suite.Passed, report.PassedAlone, 2)
}

func TestFirstRunRepairsItsMisses(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("big\t$W alloc=3GiB touch=full wait=failed", "victim\t$W wait=full alloc=3GiB || { touch failed; false; }")
	testenv.WantText(t, p.test(0, "--jobs", "2").Stdout, "victim: passed alone; while sharing it ran out of GPU memory")
}

func TestTimeoutIsConfirmedBeforeItsFixtureGoes(t *testing.T) {
	p := newProject(t, "4GiB")
	p.testfile(`add_test(setup touch data)
		add_test(cleanup rm data)
		add_test(other $ENV{W} wait=slow)
		add_test(slow sh -c "test -e data && if [ ! -e slow ]; then touch slow; sleep 600; fi")
		set_tests_properties(setup PROPERTIES FIXTURES_SETUP f)
		set_tests_properties(cleanup PROPERTIES FIXTURES_CLEANUP f)
		set_tests_properties(slow PROPERTIES FIXTURES_REQUIRED f TIMEOUT 3)`)
	p.test(0, "--jobs", "4")
	p.wantResult("slow", suite.Passed, report.PassedAlone, 2)
}

func TestFailureAloneStandsAtOnce(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("bad\tfalse")
	p.test(1)
	p.wantResult("bad", suite.Failed, "", 1)
}

func TestBrokenBuildIsConfirmedOnlySoFar(t *testing.T) {
	p := newProject(t, "16GiB")
	p.commands(alike(map[string]rules.Rule{}, "t", 6, cpu, "touch up.$$; until [ $(ls up.* | wc -l) -ge 6 ]; do sleep 0.01; done; false")...)
	testenv.WantText(t, p.test(1, "--jobs", "6", "--confirm-limit", "2").Stdout, "(confirmed alone)", "(not confirmed alone)", "Not confirmed alone: 4 failures")
	if attempts := len(p.results().Records()); attempts != 8 {
		t.Errorf("there were %d attempts, want 8", attempts)
	}
	testenv.WantText(t, p.read("gpuci-results/junit.xml"), `value="unconfirmed"`, `value="confirmed"`)
}

func TestOnlyLastingFailuresUseUpTheConfirmLimit(t *testing.T) {
	p := newProject(t, "4GiB")
	// Each fails beside the other. Alone, the first skips and the second passes.
	p.write("build/test.sh", `if [ -e $1 ]; then exit $2; fi; touch $1; $W meet=2:both $3; exit 1`)
	p.testfile(`add_test(skips sh test.sh skips 77)
		add_test(passes sh test.sh passes 0 wait=noted)
		set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)`)
	running := p.Start(p.gpuci("--jobs", "2", "--confirm-limit", "1"))
	running.Expect("skips: failed")
	p.write("build/noted", "")
	running.Wait().Want(0)
	p.wantResult("passes", suite.Passed, report.PassedAlone, 2)
}

func TestNarrowingNeverHidesATest(t *testing.T) {
	p := newProject(t, "2x4GiB")
	p.testfile(`add_test(grows sh -c "$W need=$(cat cards) alloc=500MiB hold=1s")
		add_test(never $ENV{W} need=3)
		set_tests_properties(grows never PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)`)
	p.write("build/cards", "1")
	p.test(0, "--jobs", "2")
	p.wantResult("never", suite.Skipped, report.Confirmed, 2)
	p.testUntilMeasured()

	p.write("build/cards", "2")
	p.test(0)
	p.wantResult("grows", suite.Passed, report.PassedAlone, 2)
	p.wantResult("never", suite.Skipped, "", 1)

	p.test(0)
	p.wantResult("grows", suite.Passed, "", 1)
}

func TestInterruptLeavesNoUnconfirmedFailure(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("stays\t$W touch=up forever", "bad\t$W wait=up exit=1")
	running := p.Start(p.gpuci("--jobs", "2"))
	running.Expect("will be confirmed alone")
	running.Signal(syscall.SIGINT)
	running.Wait().Want(3)
	p.wantVerdicts(verdicts{"stays": suite.Canceled, "bad": suite.Canceled})
}

func TestFailFastWaitsForTheConfirmation(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("a\t$W touch=up wait=noted", "b\t$W wait=up exit=1", "c\ttrue")
	running := p.Start(p.gpuci("--jobs", "2", "--fail-fast"))
	running.Expect("will be confirmed alone")
	p.write("noted", "")
	running.Wait().Want(1)
	p.wantVerdicts(verdicts{"a": suite.Passed, "b": suite.Failed, "c": suite.Canceled})
}

func TestFailFastCleansUpInAFirstRun(t *testing.T) {
	p := newProject(t, "4GiB")
	p.testfile(`add_test(setup touch data)
		add_test(bad false)
		add_test(cleanup rm data)
		set_tests_properties(setup PROPERTIES FIXTURES_SETUP f)
		set_tests_properties(bad PROPERTIES FIXTURES_REQUIRED f LABELS RUN_TYPE=EXCLUSIVE)
		set_tests_properties(cleanup PROPERTIES FIXTURES_CLEANUP f)`)
	p.test(1, "--fail-fast")
	p.wantVerdicts(verdicts{"setup": suite.Passed, "bad": suite.Failed, "cleanup": suite.Passed})
}

func TestRetriesAndRepeats(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("third\techo >>third; test $(wc -l <third) -ge 3", "twice\techo >>twice; test $(wc -l <twice) -le 2", "good\ttrue")
	testenv.WantText(t, p.test(0, "-R", "third", "--retries", "2").Stdout, "FLAKY    third: an earlier attempt failed (exit status 1)", "1 passed (1 flaky)")
	testenv.WantText(t, p.read("gpuci-results/junit.xml"), "<flakyFailure")
	p.write("third", "")
	p.test(1, "-R", "third", "--repeat", "until-pass:2")
	p.wantResult("third", suite.Failed, "", 2)

	p.test(1, "-E", "third", "--repeat", "5", "--jobs", "1")
	p.wantResult("twice", suite.Failed, "", 3)
	p.wantResult("good", suite.Passed, "", 5)
}

func TestLostCardCostsOnlyItsOwnWork(t *testing.T) {
	p, set := newProject(t, "2x4GiB"), map[string]rules.Rule{"pair": {Group: rules.Shared, MemoryMiB: 2000, GPUs: 2, Seconds: 0.01}}
	p.commands(append(alike(set, "t", 4, shared(3000, 5), "$W alloc=2GiB wait=lost"), "pair\t$W need=2")...)
	p.rules(set)
	running := p.Start(p.runner())
	p.WaitFor("a test on each card", func(r *testenv.Record) bool { return len(r.Live()) == 2 })
	p.SetFaults(testenv.Lost(1))
	running.Expect("another card")
	p.write("lost", "")
	testenv.WantText(t, running.Wait().Want(3).Stdout, "Machine fault: ", "4 passed, 0 failed")
	if pair := p.result("pair"); pair.Verdict != suite.Canceled {
		t.Errorf("the test that needs both cards is %s: %s", pair.Verdict, pair.Reason)
	}
}

func TestNeverWaitsForAPlannedCard(t *testing.T) {
	p, set := newProject(t, "2x4GiB"), map[string]rules.Rule{}
	other := p.command(testenv.Tool(t, "wrapper"), "--", p.Workload, "print=ready", "wait")
	other.Env = append(other.Env, "CUDA_VISIBLE_DEVICES=0")
	p.Start(other).Expect("ready")
	p.commands(alike(set, "t", 4, shared(3000, 0.1), "$W alloc=2GiB")...)
	p.rules(set)
	p.run(0)
	p.wantNoOOM()
}

func TestKilledRunLeavesNoEarlierResults(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("good\ttrue", "stays\texec $W alloc=1GiB forever")
	p.test(0, "-R", "good")
	running := p.Start(p.gpuci())
	p.WaitFor("the test", func(r *testenv.Record) bool { return len(r.Live()) > 0 })
	running.Kill()
	for _, name := range []string{"results.json", "junit.xml", "report.html"} {
		if _, err := os.Stat(p.path("gpuci-results/" + name)); err == nil {
			t.Errorf("%s is still that of the earlier run", name)
		}
	}
}
