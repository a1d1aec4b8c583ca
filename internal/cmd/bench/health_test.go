package bench

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const (
	unhealthy     = bandwidth.Unhealthy
	referenceOnly = "-t none --links none "
)

func TestAFastCardCanBeUnhealthy(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults(testenv.HardwareThermal.On(1), testenv.PowerCap.On(0))
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, referenceOnly), healthy, unhealthy), "it is overheating")
	wantVerdicts(t, m.report(exit.OK, referenceOnly+"--devices 0"), healthy)
	testenv.WantText(t, m.run(exit.OK, brief+referenceOnly+"--ignore thermal-slowdown").Stdout, "silenced [thermal-slowdown]")
}

func TestAFaultIsPinnedOnTheRightCardUnderAMask(t *testing.T) {
	m := newMachine(t, "3x32MiB"+small, "CUDA_VISIBLE_DEVICES=2,0")
	m.SetFaults(testenv.UncorrectedECC.On(2), testenv.RemapFailed.On(1))
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, referenceOnly), unhealthy, healthy), "GPU 2 is GPU 0 in this run")
}

func TestACardWhoseNVLinksAreDownIsUnhealthy(t *testing.T) {
	m := newMachine(t, "3x32MiB"+small, testenv.Links("NVS12"))
	m.SetFaults(testenv.NVLinksDown(2, 12))
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, referenceOnly), healthy, healthy, unhealthy), "0 active NVLinks, but GPU 0")
}

func TestACardThatOnlyCUDACanReachIsNotHealthy(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults(testenv.Fail("nvmlDevice", 999).On(1))
	wantVerdicts(t, m.report(exit.NoAnswer, referenceOnly), healthy, inconclusive)
	wantVerdicts(t, m.report(exit.NoAnswer, referenceOnly+"-d 1"), inconclusive)
	wantVerdicts(t, m.report(exit.OK, referenceOnly+"-d 0"), healthy)
}

func TestTooFewCardsAreUnhealthy(t *testing.T) {
	testenv.WantText(t, newMachine(t, "32MiB"+small).run(exit.No, brief+referenceOnly+"--gpus 2").Stdout, "unhealthy [missing-gpu]")
}

func TestAModestRateIsAWarning(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	m.SetFaults("slow factor=0.8")
	testenv.WantText(t, m.run(exit.OK, brief+referenceOnly).Stdout, "warning [low-bandwidth]", "verdict: healthy")
	wantVerdicts(t, m.report(exit.No, referenceOnly+"--strict"), unhealthy)
}

func TestHangingPeerCopiesPointAtACS(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults(testenv.PeerCopiesHang)
	report := m.report(exit.NoAnswer, "-t none --timeout 3s")
	testenv.WantText(t, wantVerdicts(t, report, inconclusive, inconclusive), "ACS or the IOMMU")
	if len(report.Findings) != 1 || report.Findings[0].Code != finding.PeerCopyHang {
		t.Errorf("the findings are %+v, want only the hang", report.Findings)
	}
}

func TestThereIsAReportWhenCUDADoesNotStart(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small)
	m.SetFaults(testenv.CUDAFailsToStart(802))
	report := m.report(exit.NoAnswer, "-o page.html -o rows.csv -o table.txt")
	testenv.WantText(t, wantVerdicts(t, report), "the fabric manager is not running")
	if report.Verdict != inconclusive || len(report.Machine.GPUs) != 2 {
		t.Errorf("the report is %+v", report)
	}
}

func TestTheSubcommandReadsListsAsTheProgramDoes(t *testing.T) {
	m := testenv.NewMachine(t)
	args := strings.Fields(dryRun + "--json -a 0:1 1.5:512MiB -t read rcopy -k int int4 --blockPool sb ab --multiprocessors 8")
	program := m.Run(m.Command(testenv.Tool(t, "bench"), args...)).Want(exit.OK)
	subcommand := m.Run(m.Command(testenv.Tool(t, "gpuci"), append([]string{"bench"}, args...)...)).Want(exit.OK)
	if testenv.WantText(t, subcommand.Stdout, "rcopy"); subcommand.Stdout != program.Stdout {
		t.Errorf("gpuci bench printed\n%s\nand gpuci-bench\n%s", subcommand.Stdout, program.Stdout)
	}
}

// releasedBaseline was written by release 0.1.0, on two simulated cards with two NVLinks between them.
const releasedBaseline = "internal/cmd/bench/testdata/v1/baseline.json"

func TestAReleasedBaselineLosesNothing(t *testing.T) {
	stored, err := os.ReadFile(testenv.File(t, releasedBaseline))
	if err != nil {
		t.Fatal(err)
	}
	rewritten, err := json.Marshal(decode[bandwidth.Report](t, string(stored)))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(decode[any](t, string(stored)), decode[any](t, string(rewritten))); diff != "" {
		t.Error(diff)
	}
}

func TestAReleasedBaselineSetsRatesCardsAndLinks(t *testing.T) {
	m := newMachine(t, "2x32MiB"+small, testenv.Links("NV2"))
	baseline := "-t none --baseline " + testenv.File(t, releasedBaseline)
	m.report(exit.OK, baseline)
	m.SetFaults("slow factor=0.85", testenv.NVLinksDown(0, 1))
	testenv.WantText(t, wantVerdicts(t, m.report(exit.No, baseline+" --links none"), slow, slow), "90% of the baseline's", "1 active NVLink, but 2 in the baseline")

	one := machine{testenv.NewMachine(t, testenv.Cards("32MiB"+small)), t}
	testenv.WantText(t, one.run(exit.No, brief+baseline).Stdout, "the driver shows 1 GPU, but the baseline has 2")
}
