package bench

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const (
	healthy      = bandwidth.Healthy
	slow         = bandwidth.Slow
	corrupt      = bandwidth.Corrupt
	inconclusive = bandwidth.Inconclusive
)

func TestWithNoFlagsEveryCardAndLinkIsChecked(t *testing.T) {
	m := newMachine(t, "2x256MiB"+small)
	testenv.WantText(t, m.run(exit.OK, "--sweep-budget 1ns --sample-budget 0").Stdout,
		"GPU 0 (Simulated GPU 256MiB): healthy", "GPU 1 (Simulated GPU 256MiB): healthy", "of the driver's copy",
		"Both ways at once", "GB/s is 10^9 bytes", "\nverdict: healthy\n")
	m.wantReleased()
}

// The model moves 93% of the peak for a kernel and 87% for the driver's copy, so these rates show
// that bytes and seconds are counted rightly.
func TestRatesAreThoseOfTheModel(t *testing.T) {
	card := newMachine(t, "32MiB"+small).report(exit.OK, "--links none --sweep-budget 0 -l 3").Cards[0]
	for _, m := range card.All() {
		share := 0.93
		if m.Test == bandwidth.DriverCopy {
			share = 0.87
		}
		wantNear(t, m, m.Rate.Median, share*10.24)
		wantNear(t, m, m.PercentOfPeak, share*100)
	}
	if len(card.Reference) != 4 || card.ScratchBytes-card.CheckedBytes >= mib || card.CheckedBytes < 16*mib {
		t.Errorf("%d reference figures, and %d of %d bytes checked", len(card.Reference), card.CheckedBytes, card.ScratchBytes)
	}
}

func TestASlowRangeIsFoundAndExplained(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults("slow card=1 offset=9MiB size=1MiB factor=0.5", "throttle card=1 reasons=64")
	report := m.report(exit.No, "-t read -c 1MiB --links none")
	testenv.WantText(t, wantVerdicts(t, report, healthy, slow), "GPU 1 (Simulated GPU 32MiB): read seq auto int4 at 9MiB+1MiB", "throttled by overheating")
	for _, got := range report.Cards[1].Measurements {
		if inRange := got.Start == 9*mib; (got.Verdict == slow) != inRange || (got.Attempts == 3) != inRange {
			t.Errorf("%s is %s after %d attempts", got, got.Verdict, got.Attempts)
		}
	}
}

func TestACardBehindItsSiblingsIsSlow(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults("slow card=0 factor=0.8")
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, "-t none --links none"), slow, healthy), "90% of the other cards'")
	wantVerdicts(t, m.report(exit.OK, "-t none --links none --gate peak"), healthy, healthy)
}

func TestAFlippedBitIsNamedAndTheRunGoesOn(t *testing.T) {
	const offset = 5<<30 + 3*mib/4 + 8 // Beyond 4 GiB, and where a copy writes.
	for _, choice := range []string{"read -k char", "write", "copy", "rread -k int", "rwrite -m dis", "rcopy -m con"} {
		t.Run(choice, func(t *testing.T) {
			m := newMachine(t, "2x8GiB"+small)
			m.SetFaults(testenv.Fault(fmt.Sprintf("flip card=0 offset=%dB bit=13", offset)))
			report := m.report(exit.Corrupt, "--links none -a 5:1MiB 6:1MiB -t "+choice)
			testenv.WantText(t, wantVerdicts(t, report, corrupt, healthy), "GPU 0 (Simulated GPU 8GiB): wrong data at offset "+strconv.Itoa(offset))
			bad := report.Cards[0]
			expected, _ := strconv.ParseUint(bad.Mismatches[0].Expected, 0, 64)
			actual, _ := strconv.ParseUint(bad.Mismatches[0].Actual, 0, 64)
			if len(bad.Mismatches) != 1 || expected^actual != 1<<13 || bad.CheckedBytes != report.Cards[1].CheckedBytes {
				t.Errorf("%+v, with %d bytes checked", bad.Mismatches, bad.CheckedBytes)
			}
		})
	}
}

func TestTheCopyOfAWrongWordIsNotBlamed(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	m.SetFaults("flip offset=4KiB")
	if got := m.report(exit.Corrupt, "-t copy --links none").Cards[0].Mismatches; len(got) != 1 || got[0].Offset != 4096 {
		t.Errorf("the wrong words are %v", got)
	}
}

func TestTheDriversCopyIsVerifiedToo(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	m.SetFaults("flip call=copy-local offset=3MiB")
	testenv.WantText(t, wantVerdicts(t, m.report(exit.Corrupt, "-t none --links none"), corrupt), "during driver-copy")
}

func TestTheWatchdogEndsAHangAndTheOtherCardIsMeasured(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults("hang card=0 call=kernel")
	report := m.report(exit.NoAnswer, "--timeout 3s")
	testenv.WantText(t, wantVerdicts(t, report, inconclusive, healthy), "the GPU does not answer", "--timeout")
	if len(report.Links) != 3 {
		t.Errorf("the links are %v, want GPU 1's with the host", report.Links)
	}
}

func TestAFailedCallIsInconclusiveAndLeaksNothing(t *testing.T) {
	for _, call := range []string{
		"cuModuleLoadData", "cuStreamCreate", "cuMemAlloc", "cuMemHostAlloc", "cuModuleGetFunction", "cuLaunchKernel",
		"cuEventCreate", "cuEventElapsedTime", "cuMemcpyHtoD",
	} {
		t.Run(call, func(t *testing.T) {
			m := newMachine(t, "32MiB"+small)
			m.SetFaults(testenv.Fail(call, 999))
			testenv.WantText(t, wantVerdicts(t, m.report(exit.NoAnswer, "-t none"), inconclusive), call, "CUDA_ERROR_UNKNOWN")
			m.wantReleased()
		})
	}
}

func TestAKernelThatFaultsGetsNoRate(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	m.SetFaults(testenv.Fail("kernel", 700))
	report := m.report(exit.NoAnswer, "")
	testenv.WantText(t, wantVerdicts(t, report, inconclusive), "CUDA_ERROR_ILLEGAL_ADDRESS")
	if got := report.Cards[0].All(); len(got) > 0 {
		t.Errorf("there are figures: %v", got)
	}
}

func TestACacheIsNotMistakenForTheMemory(t *testing.T) {
	report := newMachine(t, "32MiB:bandwidth=10.24:l2=32MiB").report(exit.NoAnswer, "--links none -f 0.1")
	testenv.WantText(t, wantVerdicts(t, report, inconclusive), "too little to measure more than the cache")
	if got := report.Cards[0].Reference[0]; !got.Has(bandwidth.FitsInL2) || !got.Has(bandwidth.AbovePeak) {
		t.Errorf("the flags are %v", got.Flags)
	}
}

func TestALostCardIsNeverHealthy(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults(testenv.Lost(0))
	wantVerdicts(t, m.report(exit.NoAnswer, "-t none -o page.html"), inconclusive, healthy)
}

func TestNoGPUIsNoAnswer(t *testing.T) {
	testenv.WantText(t, newMachine(t, "none").run(exit.NoAnswer, "").Stderr, "CUDA_ERROR_NO_DEVICE")
}

func TestNVMLIsOptional(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	m.SetFaults(testenv.Fail("nvmlInit", 9))
	testenv.WantText(t, m.run(exit.OK, brief).Stderr, "no likely causes")
}

func TestAnotherProcessAtWorkMakesALowRateInconclusive(t *testing.T) {
	for name, reporting := range map[string]testenv.Setting{"listed": testenv.LocalPIDs, "hidden": testenv.HiddenProcesses} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "64MiB"+small, reporting)
			m.SetFaults("slow factor=0.5")
			m.Start(m.Command(m.Workload, "alloc=2MiB", "busy=400ms", "print=working", "busy=90s")).Expect("working")
			testenv.WantText(t, wantVerdicts(t, m.report(exit.NoAnswer, "-t none --links none"), inconclusive),
				"another process is using the card", "other processes were on the card")
		})
	}
}

func TestAnIdleProcessExcusesNothing(t *testing.T) {
	m := newMachine(t, "64MiB"+small)
	m.SetFaults("slow factor=0.5")
	m.Hold("display", "alloc=2MiB")
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, "-t none --links none"), slow), "other processes were on the card: 1")
}

func TestBaselines(t *testing.T) {
	m := newMachine(t, "32MiB"+small+",32MiB:name=Other"+small)
	m.run(exit.OK, brief+"-d 0 -o good.json")
	m.report(exit.OK, "-d 0 --baseline good.json --gate baseline --tolerance 1%")
	testenv.WantText(t, m.run(exit.Usage, "--baseline good.json").Stderr, "good.json", "another card model", "GPU 1 (Simulated Other)")

	m.SetFaults("slow factor=0.8", "pcie width=8")
	m.report(exit.OK, "-d 0")
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, "-d 0 --baseline good.json -o bad.json"), slow),
		"reference read at", "host -> GPU 0", "90% of the baseline's", "narrowed to generation 4 x8")
	testenv.WantText(t, m.run(exit.Usage, "-d 0 --baseline bad.json").Stderr, "its verdict there is slow")
}

func TestTheBenchAndTestsNeverShareACard(t *testing.T) {
	m := newMachine(t, "1GiB"+small)
	test := func(steps ...string) *testenv.Process {
		args := append([]string{"--memory", "128MiB", "--", m.Workload, "alloc=2MiB"}, steps...)
		return m.Start(m.Command(testenv.Tool(t, "wrapper"), args...))
	}
	before := test("print=holding", "wait")
	before.Expect("holding")
	m.SetFaults(testenv.Hang("cuEventCreate"))
	bench := m.Start(m.command(brief))
	bench.Expect("waiting")
	before.Release()
	m.WaitFor("the bench to start", func(r *testenv.Record) bool { return len(r.Holdings) == 2 })
	after := test()
	after.Expect("waiting")
	m.SetFaults()
	bench.Wait().Want(exit.OK)
	after.Wait().Want(0)
	if record := m.Record(); record.MostAtOnce() != 1 || len(record.Holdings) != 3 {
		t.Errorf("the card was shared:\n%s", record)
	}
}

func TestTheBenchRunsAsAWrappedTest(t *testing.T) {
	m := newMachine(t, "1GiB"+small)
	m.Run(m.Command(testenv.Tool(t, "wrapper"), append([]string{"--"}, m.command(brief).Args...)...)).Want(exit.OK)
}

func TestALongSweepShowsProgressAndStopsAtAnInterrupt(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	bench := m.Start(m.command("--sample-budget 0 -c 1MiB -t read -n 1000 -l 100"))
	bench.Expect("read seq auto int4, chunk 1 of ")
	bench.Signal(syscall.SIGINT)
	if result := bench.Wait().Want(exit.NoAnswer); result.Stdout != "" {
		t.Errorf("an interrupted run gave a result: %s", result)
	}
	m.wantReleased()
}
