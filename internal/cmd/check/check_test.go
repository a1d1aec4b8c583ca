package check

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// machine runs the built command on simulated cards.
type machine struct {
	*testenv.Machine
	t *testing.T
}

func newMachine(t *testing.T, settings ...testenv.Setting) machine {
	return machine{testenv.NewMachine(t, settings...), t}
}

func (m machine) run(status int, line string, variables ...string) testenv.Result {
	m.t.Helper()
	cmd := m.Command(testenv.Tool(m.t, "gpuci"), strings.Fields("check "+line)...)
	cmd.Env = m.Env(variables...)
	return m.Run(cmd).Want(status)
}

// want checks the findings, each written as "SEVERITY CODE [GPUS]", and returns the JSON.
func (m machine) want(status int, findings, line string, variables ...string) string {
	m.t.Helper()
	text := m.run(status, "--json "+line, variables...).Stdout
	var report struct {
		Verdict  bandwidth.Verdict
		Findings finding.List
	}
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		m.t.Fatalf("%v in:\n%s", err, text)
	}
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", f.GPUs))
	}
	if strings.Join(got, ", ") != findings || report.Verdict.ExitStatus() != status {
		m.t.Errorf("check %s %s: %s with %+v, want %q", line, variables, report.Verdict, report.Findings, findings)
	}
	return text
}

func (m machine) save(text string) string {
	m.t.Helper()
	path := filepath.Join(m.Dir, "good.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		m.t.Fatal(err)
	}
	return path
}

func needKernels(t *testing.T) {
	t.Helper()
	if _, err := kernels.Image(); err != nil {
		testenv.Skip(t, testenv.NeedsBazel, "only Bazel builds the kernels")
	}
}

func TestAHealthyMachineGetsOneLineAndIsLeftAlone(t *testing.T) {
	m := newMachine(t, testenv.Cards("8x16GiB"), testenv.Links("NVS12"))
	out := m.run(exit.OK, "--strict").Stdout
	if testenv.WantText(t, out, ": healthy. Checked 8 GPUs and the environment.\n"); strings.Count(out, "\n") != 1 {
		t.Errorf("the output is %q", out)
	}
	if _, err := os.Stat(m.StateDir); err == nil || len(m.Record().Holdings) > 0 {
		t.Errorf("the check used the ledger or a card:\n%s", m.Record())
	}
}

func TestEachFaultOfACard(t *testing.T) {
	for fault, c := range map[testenv.Fault]struct {
		status   int
		findings string
	}{
		testenv.IdleClock:         {exit.OK, ""},
		testenv.PowerCap:          {exit.OK, ""},
		testenv.OldECC:            {exit.OK, ""},
		testenv.HardwareSlowdown:  {exit.No, "error hardware-slowdown [1]"},
		testenv.PowerBrake:        {exit.No, "error hardware-slowdown [1]"},
		testenv.SoftwareThermal:   {exit.No, "error thermal-slowdown [1]"},
		testenv.HardwareThermal:   {exit.No, "error thermal-slowdown [1]"},
		testenv.UncorrectedECC:    {exit.No, "error uncorrected-ecc [1]"},
		testenv.RemapPending:      {exit.No, "error remap-pending [1]"},
		testenv.RetirementPending: {exit.No, "error remap-pending [1]"},
		testenv.RemapFailed:       {exit.No, "error remap-failed [1]"},
		testenv.NeedsReset:        {exit.No, "error reset-required [1]"},
		testenv.FabricDegraded:    {exit.No, "error fabric-degraded [1]"},
		testenv.FabricInProgress:  {exit.NoAnswer, "error cuda-start [], error fabric-not-ready [1]"},
		testenv.FabricFailed:      {exit.NoAnswer, "error cuda-start [], error fabric-not-ready [1]"},
		"nvlink-down count=1":     {exit.No, "error nvlink-down [1]"},
		"pcie width=4":            {exit.No, "error pcie-narrow [1]"},
		"pcie generation=1":       {exit.OK, ""},
		"lost":                    {exit.NoAnswer, "error gpu-lost [1]"},

		testenv.Fail("cuDeviceGet", 999):                          {exit.NoAnswer, "error gpu-lost [1]"},
		testenv.Fail("nvmlDevice", 999):                           {exit.NoAnswer, "error gpu-lost [1]"},
		testenv.Fail("nvmlDeviceGetTotalEccErrors", 999):          {exit.OK, "warning health-unknown [1]"},
		testenv.Fail("nvmlDeviceGetNvLinkState", 999):             {exit.OK, "warning health-unknown [1]"},
		testenv.Fail("nvmlDeviceGetTotalEccErrors", 999).Times(1): {exit.OK, ""},
		testenv.Unsupported("nvmlDeviceGetTotalEccErrors"):        {exit.OK, ""},
	} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, testenv.Cards("3x16GiB"), testenv.Links("NVS12"))
			m.SetFaults(fault.On(1))
			m.want(c.status, c.findings, "")
		})
	}
}

func TestOnlyTheJobsCardsDecide(t *testing.T) {
	m := newMachine(t, testenv.Cards("3x16GiB"))
	m.SetFaults(testenv.UncorrectedECC.On(2))
	testenv.WantText(t, m.run(exit.OK, "--gpus 3", "CUDA_VISIBLE_DEVICES=0,1").Stdout, "2 of 3 GPUs")
	m.want(exit.No, "error uncorrected-ecc [2]", "", "CUDA_VISIBLE_DEVICES="+m.UUIDs()[2])
	m.SetFaults(testenv.Lost(2))
	m.want(exit.OK, "warning gpu-lost [2]", "", "CUDA_VISIBLE_DEVICES=0")
	m.want(exit.No, "warning gpu-lost [2]", "--strict", "CUDA_VISIBLE_DEVICES=0")
}

func TestAMaskThatCUDARefusesNeverPasses(t *testing.T) {
	m := newMachine(t)
	for _, mask := range []string{"9", "0,0", "GPU-nonsense"} {
		cmd := m.Command(testenv.Tool(t, "gpuci"), "check")
		cmd.Env = m.Env("CUDA_VISIBLE_DEVICES=" + mask)
		result := m.Run(cmd)
		if testenv.WantText(t, result.Stdout, "error [", "CUDA_VISIBLE_DEVICES"); result.Status == exit.OK {
			t.Errorf("the mask %q passed: %s", mask, result)
		}
	}
}

func TestAJobWithoutGPUsOnlyGetsAWarning(t *testing.T) {
	m := newMachine(t)
	for _, mask := range []string{"", "-1", "NoDevFiles"} {
		m.want(exit.OK, "warning no-visible-device []", "", "CUDA_VISIBLE_DEVICES="+mask)
	}
}

func TestMIGInstancesHaveTheHealthOfTheirCard(t *testing.T) {
	m := newMachine(t, testenv.Cards("40GiB:mig=3"))
	testenv.WantText(t, m.run(exit.OK, "--strict").Stdout, "Checked 1 GPU ")
	m.SetFaults(testenv.RemapFailed)
	m.want(exit.No, "error remap-failed [0]", "")
}

func TestADriverThatDoesNotStartIsExplained(t *testing.T) {
	m := newMachine(t)
	for code, cause := range map[int]string{802: "fabric manager", 803: "different driver versions", 804: "forward-compatibility", 999: "nvidia-uvm"} {
		m.SetFaults(testenv.CUDAFailsToStart(code))
		testenv.WantText(t, m.want(exit.NoAnswer, "error cuda-start []", ""), cause)
	}
	m.SetFaults(testenv.Fail("nvmlInit", 18))
	testenv.WantText(t, m.want(exit.NoAnswer, "error no-driver []", ""), "the driver was upgraded")
}

func TestTheEnvironmentIsPartOfTheVerdict(t *testing.T) {
	m := newMachine(t)
	job := []string{"WORLD_SIZE=2", "LOCAL_WORLD_SIZE=2", "LOCAL_RANK=1", "MASTER_ADDR=localhost", "MASTER_PORT=29500"}
	m.want(exit.OK, "", "", append(job, "RANK=1")...)
	m.SetFaults(testenv.RemapPending.On(0))
	testenv.WantText(t, m.run(exit.No, "", append(job, "RANK=2")...).Stdout, "[remap-pending]", "[index-out-of-range]", "  fix: ", ": unhealthy.")
}

func TestFindingsCanBeSilenced(t *testing.T) {
	m := newMachine(t)
	m.SetFaults(testenv.RemapPending, testenv.HardwareThermal)
	testenv.WantText(t, m.run(exit.OK, "--ignore remap-pending", "GPUCI_IGNORE=thermal-slowdown").Stdout, "Silenced: remap-pending, thermal-slowdown.")
}

func TestABaselineShowsWhatIsMissing(t *testing.T) {
	m := newMachine(t, testenv.Cards("3x16GiB"), testenv.Links("NV4"))
	baseline := "--baseline " + m.save(m.want(exit.OK, "", ""))
	m.want(exit.OK, "", baseline)
	m.want(exit.No, "error missing-gpu []", "--gpus 4")
	m.want(exit.OK, "", "", string(testenv.Links("NV2")))
	m.want(exit.No, "error nvlink-down [0], error nvlink-down [1], error nvlink-down [2]", baseline, string(testenv.Links("NV2")))
	testenv.WantText(t, m.run(exit.No, baseline, string(testenv.Cards("2x16GiB"))).Stdout, "the baseline has 3; missing: "+m.UUIDs()[2])
}

func TestBadUsageNamesItsCause(t *testing.T) {
	m := newMachine(t)
	for line, want := range map[string]string{
		"--gpus 0": "--gpus", "--baseline=": "--baseline", "--baseline absent.json": "absent.json", "--ignore nonsense": "nonsense", "extra": "extra",
	} {
		testenv.WantText(t, m.run(exit.Usage, line).Stderr, want)
	}
}

func TestTheBandwidthTestJoinsTheVerdict(t *testing.T) {
	needKernels(t)
	t.Parallel()
	m := newMachine(t, testenv.Cards("160MiB:bandwidth=40:l2=16KiB"))
	m.SetFaults("flip offset=4KiB", testenv.RemapPending)
	testenv.WantText(t, m.run(exit.Corrupt, "--bandwidth").Stdout, "[wrong-data]", "[remap-pending]", ": corrupt. Checked 1 GPU, their bandwidth")
}

func TestTheBandwidthTestDoesNotExcuseAMissingNVML(t *testing.T) {
	needKernels(t)
	t.Parallel()
	m := newMachine(t, testenv.Cards("160MiB:bandwidth=40:l2=16KiB"))
	m.SetFaults(testenv.Fail("nvmlInit", 18))
	testenv.WantText(t, m.run(exit.NoAnswer, "--bandwidth").Stdout, "error [no-driver]")
}

func TestTheGuidesCommandsWork(t *testing.T) {
	needKernels(t)
	t.Parallel()
	guide, err := os.ReadFile(testenv.File(t, "docs/check-machine.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(guide, -1)
	if len(blocks) == 0 {
		t.Fatal("the guide has no commands")
	}
	m := newMachine(t, testenv.Cards("2x160MiB:bandwidth=40:l2=16KiB"), testenv.Links("NV2"))
	for _, block := range blocks {
		cmd := m.Command("bash", "-ec", `gpuci() { "$0" "$@"; }`+"\n"+string(block[1]), testenv.Tool(t, "gpuci"))
		cmd.Dir = m.Dir
		m.Run(cmd).Want(exit.OK)
	}
}
