package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func TestAVictimIsRunAgainAloneAndTheHogIsNamed(t *testing.T) {
	r := newRig(t, oneCard)
	report := r.write(r.path("test.xml"), "the first attempt's")
	victim := r.Start(with(r.wrap("victim", "--memory 7GiB", "print=started wait="+r.path("go")+" alloc=6GiB"),
		"TEST_WARNINGS_OUTPUT_FILE="+r.path("warnings"), "XML_OUTPUT_FILE="+report))
	victim.Expect("started")
	hog := r.hold("hog", "--memory 2GiB", "alloc=12GiB")
	r.published("hog", 12416)
	r.write(r.path("go"), "")
	victim.Expect("running it once more, alone")
	late := r.queue("late", r.wrap("late", "--memory 1GiB", "context"))
	finish(hog) // It overran, and still passes.
	victim.Wait().Want(0)
	late.Wait().Want(0)

	r.says(hog.Output(), "overran: it used 12416MiB of a budget of 2GiB")
	for _, text := range []string{victim.Output(), r.read(r.path("warnings"))} {
		r.says(text, "failed beside hog", "CUDA_ERROR_OUT_OF_MEMORY", "its neighbour hog overran: it used 12416MiB of a budget of 2GiB", "passed alone")
	}
	if _, err := os.Stat(report); err == nil {
		t.Error("the first attempt's report is still there")
	}
	seen := r.Record()
	r.equal("refused allocations", len(seen.OOMs()), 1)
	again := seen.Of("victim")[1]
	if again.Overlaps(seen.Of("hog")[0]) || !again.End.Before(seen.Of("late")[0].Start) {
		t.Errorf("the second attempt was not alone and first:\n%s", seen)
	}
	records := r.records("victim")
	r.equal("attempts", []any{records[0].Retried, records[0].Passed, records[1].Group, records[1].Passed}, []any{true, false, record.Exclusive, true})
}

func TestTheRetryDoesNotOutwaitAResidentThatTheTestFitsBeside(t *testing.T) {
	r := newRig(t, oneCard)
	r.SetFaults(testenv.Resident("10GiB"))
	neighbour := r.hold("neighbour", "--memory 1GiB", "context")
	test := r.Start(r.shell("t", "--memory 2GiB", `echo CUDA out of memory; exit 3`))
	test.Expect("running it once more, alone")
	r.until("it waits with its budget as its peak", func() bool { return r.entry("t").Waiting() && r.entry("t").PeakMiB == 2048 })
	test.Kill() // The ledger's tests show that such a request starts after 20 s.
	finish(neighbour)
}

func TestOnlyExhaustionBesideANeighbourIsRetried(t *testing.T) {
	const oom = `echo "RuntimeError: CUDA out of memory." >&2; exit 3`
	for name, c := range map[string]struct {
		flags, script string
		alone         bool
		attempts      int
		status        int
	}{
		"a message":            {"--memory 1GiB", oom, false, 2, 3},
		"the user's message":   {"--memory 1GiB --oom-message pool.exhausted", "echo pool.exhausted; exit 3", false, 2, 3},
		"text, not a pattern":  {"--memory 1GiB --oom-message pool.exhausted", "echo pool-exhausted; exit 3", false, 1, 3},
		"an ordinary failure":  {"--memory 1GiB", "echo wrong answer; exit 3", false, 1, 3},
		"a message and a pass": {"--memory 1GiB", "echo CUDA out of memory", false, 1, 0},
		"no neighbour":         {"--memory 1GiB", oom, true, 1, 3},
		"turned off":           {"--memory 1GiB --no-retry", oom, false, 1, 3},
		"a cpu test":           {"--group cpu", oom, false, 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneCard)
			if !c.alone {
				r.Start(r.wrap("neighbour", "--memory 1GiB", "context print=holding wait="+r.path("started"))).Expect("holding")
			}
			r.Run(r.shell("t", c.flags, `"$WORKLOAD" context touch="$DIR/started"; `+c.script)).Want(c.status)
			r.equal("runs on the card", len(r.Record().Of("t")), c.attempts)
			r.equal("records", len(r.records("t")), c.attempts)
		})
	}
}

func TestAFullCardIsEvidenceWithoutAMessage(t *testing.T) {
	r := newRig(t, oneCard)
	quiet := r.Start(r.shell("quiet", "--memory 2GiB", `echo started; "$WORKLOAD" wait="$DIR/go" alloc=1GiB >/dev/null 2>&1`))
	quiet.Expect("started")
	hog := r.hold("hog", "--memory 2GiB", "leave=64MiB")
	r.write(r.path("go"), "")
	quiet.Expect("its card was seen full")
	finish(hog)
	quiet.Wait().Want(0)
	r.equal("refused allocations", len(r.Record().OOMs()), 1)
}

func TestTheRetryGetsTheSameInputOrDoesNotHappen(t *testing.T) {
	const script = `cat; touch "$DIR/started"; [ "$GPUCI_TEST_ATTEMPT" = 2 ] || { echo RESOURCE_EXHAUSTED >&2; exit 3; }`
	for _, input := range []string{"file", "pipe"} {
		t.Run(input, func(t *testing.T) {
			r := newRig(t, oneCard)
			r.Start(r.wrap("neighbour", "--memory 1GiB", "print=holding wait="+r.path("started"))).Expect("holding")
			cmd := r.shell("t", "--memory 1GiB", script)
			if input == "pipe" {
				cmd.Stdin = strings.NewReader("data\n")
				r.says(r.Run(cmd).Want(3).Stderr, "has consumed its input")
				return
			}
			file, err := os.Open(r.write(r.path("input"), "data\n"))
			r.must(err)
			defer file.Close()
			cmd.Stdin = file
			r.equal("output", r.Run(cmd).Want(0).Stdout, "data\ndata\n")
		})
	}
}
