package e2e

import (
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// seen is long enough for a sampler that shares two busy cores to look many times.
const seen = " hold=500ms"

func TestATestAloneIsMeasuredWithEveryDriver(t *testing.T) {
	for name, driver := range testenv.Drivers {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, driver)
			met := "meet=2:" + r.path("met")
			r.Run(r.wrap("t", "", "card=1 [ card=1 alloc=1GiB "+met+seen+" ] alloc=2GiB "+met+" join")).Want(0)
			rec := r.onlyRecord("t")
			peak, known := rec.PeakMiB()
			r.equal("measurement", []any{rec.Method, known, peak, rec.Cards[0].Touched, rec.Cards[1].Touched, rec.JobCards},
				[]any{record.ByDevice, true, int64(3072 + 2*128), false, true, 2})
			r.says(rec.Cards[0].Name, "Simulated")
		})
	}
}

func TestStartingCUDAIsNoUseOfACard(t *testing.T) {
	r := newRig(t, testenv.Cards("2x16GiB:init=3MiB"))
	r.Run(r.wrap("t", "", "card=1 alloc=1GiB"+seen)).Want(0)
	cards := r.onlyRecord("t").Cards
	r.equal("touched", []bool{cards[0].Touched, cards[1].Touched}, []bool{false, true})
}

func TestBesideANeighbourOnlyATrueProcessListIsTrusted(t *testing.T) {
	for name, driver := range testenv.Drivers {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneCard, driver)
			neighbour := r.hold("neighbour", "--memory 5GiB", "alloc=4GiB")
			met := "meet=2:" + r.path("met")
			test := r.Start(r.wrap("t", "--memory 4GiB", "[ detach alloc=1GiB "+met+seen+" wait ] alloc=2GiB "+met+" join"))
			trusted := driver == testenv.LocalPIDs || driver == testenv.ThreadIDs
			if trusted {
				r.published("t", 3072+2*128)
			}
			finish(test, neighbour)
			rec := r.onlyRecord("t")
			peak, known := rec.PeakMiB()
			want := []any{record.Unmeasured, false, int64(0), true}
			if trusted {
				want = []any{record.ByProcess, true, int64(3072 + 2*128), false}
			}
			r.equal("measurement", []any{rec.Method, known, peak, rec.Distrust != ""}, want)
			r.equal("neighbours", rec.Neighbours, []string{"neighbour"})
			r.equal("the neighbour's neighbours", r.onlyRecord("neighbour").Neighbours, []string{"t"})
		})
	}
}

func TestAStrangerThatLeavesSpoilsTheDeviceFigure(t *testing.T) {
	r := newRig(t, oneCard, testenv.ZeroMemory)
	stranger := r.Hold("stranger", "alloc=4GiB")
	test := r.Start(r.wrap("t", "--memory 4GiB", "print=started wait alloc=1GiB"+seen))
	test.Expect("started")
	finish(stranger, test)
	r.says(r.onlyRecord("t").Distrust, "something else changed the card's memory")
}

func TestATestThatTouchesNothingIsAZeroButNeverAGuess(t *testing.T) {
	r := newRig(t, oneCard)
	r.Run(r.wrap("alone", "", "cpu=50ms host=64MiB"+seen)).Want(0)
	r.Run(r.wrap("beside anything", "--group cpu", "hold=50ms")).Want(0)
	alone := r.onlyRecord("alone")
	peak, known := alone.PeakMiB()
	_, guessed := r.onlyRecord("beside anything").PeakMiB()
	r.equal("peaks", []any{peak, known, guessed}, []any{int64(0), true, false})
	if alone.CPUSeconds < 0.04 || alone.HostMemoryMiB < 64 || alone.Seconds < 0.04 {
		t.Errorf("host figures: %+v", alone)
	}
}

func TestACPUTestOnTheGPUIsReported(t *testing.T) {
	r := newRig(t, oneCard)
	r.says(r.Run(r.wrap("t", "--group cpu", "context"+seen+seen)).Want(0).Stderr, "is in the cpu group but used a GPU")
	r.equal("cards touched", r.onlyRecord("t").CardsTouched(), 1)
}

func TestOptionalCallsMayBeUnsupported(t *testing.T) {
	r := newRig(t, oneCard)
	r.SetFaults(testenv.Unsupported("nvmlDeviceGetUtilization"), testenv.Unsupported("nvmlDeviceGetCompute"), testenv.Unsupported("nvmlDeviceGetMig"))
	r.Run(r.wrap("t", "", "alloc=1GiB"+seen)).Want(0)
	card := r.onlyRecord("t").Cards[0]
	r.equal("card", []any{card.PeakMiB, card.Utilization == nil}, []any{new(int64(1152)), true})
}

func TestUnderBazelTheRecordIsAnUndeclaredOutput(t *testing.T) {
	r := newRig(t, oneCard)
	cmd := r.Command(r.wrapper, "--", r.wrapper, "--", r.Workload, "context") // The inner one leaves none.
	r.Run(with(cmd, "TEST_TARGET=//a:b", "TEST_UNDECLARED_OUTPUTS_DIR="+r.path("outputs"),
		"TEST_TOTAL_SHARDS=3", "TEST_SHARD_INDEX=0", "TEST_RUN_NUMBER=2")).Want(0)
	records := r.recordsIn(r.path("outputs"))
	r.equal("records", []any{len(records), records[0].Test, records[0].Shard, records[0].Run}, []any{1, "//a:b", 1, 2})
}

func TestAFailingMachineIsNotAFailingTest(t *testing.T) {
	for want, fault := range map[string]testenv.Fault{"the GPU is lost": testenv.Lost(0), "does not answer": testenv.Hang("nvml")} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, oneCard, "GPUCI_NVML_TIMEOUT=2s")
			running := r.Start(with(r.wrap("running", "", "context print=holding forever"), "TEST_INFRASTRUCTURE_FAILURE_FILE="+r.path("running")))
			running.Expect("holding")
			r.SetFaults(fault)
			r.Run(r.around("cpu", "--group cpu", "true")).Want(0)
			r.Run(with(r.wrap("later", "", "context"), "TEST_INFRASTRUCTURE_FAILURE_FILE="+r.path("later"))).Want(125)
			running.Wait().Want(125)
			r.says(r.read(r.path("running")), "gpuci\n", want)
			r.says(r.read(r.path("later")), "gpuci\n", want)
			rec := r.onlyRecord("running")
			_, known := rec.PeakMiB()
			r.equal("record", []any{known, rec.Interrupted}, []any{false, true})
			r.equal("tests that ran", r.order(), []string{"running"})
			r.equal("entries left", len(r.entries()), 0)
		})
	}
}

func TestAnotherJobsLostCardDoesNotMatter(t *testing.T) {
	r := newRig(t)
	r.SetFaults(testenv.Lost(0))
	r.says(r.Run(with(r.around("t", "", "env"), "CUDA_VISIBLE_DEVICES=1")).Want(0).Stdout, "CUDA_VISIBLE_DEVICES=GPU-")
}

func TestWithoutADriverOnlyCPUTestsRun(t *testing.T) {
	r := newRig(t, oneCard)
	r.SetFaults(testenv.Fail("nvmlInit", 9))
	r.says(r.Run(r.around("t", "", "true")).Want(125).Stderr, "no NVIDIA driver")
	r.equal("errors", r.Run(r.around("t", "--group cpu", "true")).Want(0).Stderr, "")
}

func TestAWaitThatUsesUpBazelsTimeoutIsReportedAsSuch(t *testing.T) {
	r := newRig(t, oneCard)
	holder := r.hold("holder", "", "context")
	r.Run(with(r.wrap("t", "", "context"), "TEST_TIMEOUT=1", "TEST_INFRASTRUCTURE_FAILURE_FILE="+r.path("failure"))).Want(125)
	r.says(r.read(r.path("failure")), "held by holder", "would use up Bazel's timeout of 1s")

	// A test that never waited is simply slow.
	finish(holder)
	slow := r.Start(with(r.wrap("slow", "", "print=started forever"), "TEST_TIMEOUT=300", "TEST_INFRASTRUCTURE_FAILURE_FILE="+r.write(r.path("slow"), "")))
	slow.Expect("started")
	slow.Signal(syscall.SIGTERM)
	r.equal("slow", []any{slow.Wait().Signal, r.read(r.path("slow"))}, []any{syscall.SIGTERM, ""})
}
