package health

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// machineOf returns cards of one model that have these links.
func machineOf(name string, links ...NVLinks) *Machine {
	m := &Machine{}
	for i, l := range links {
		card := inventory.Card{Index: i, UUID: fmt.Sprint("GPU-", i), Name: name}
		m.GPUs = append(m.GPUs, GPU{Card: card, BusID: fmt.Sprint("bus", i), Used: true, NVLinks: l})
	}
	return m
}

func switched(active, inactive int) NVLinks {
	return NVLinks{Active: active, Inactive: inactive, ToSwitch: active}
}

// direct returns links that lead straight to other cards: counts[i] of them to card i.
func direct(inactive int, counts ...int) NVLinks {
	links := NVLinks{Inactive: inactive, ToBusID: map[string]int{}}
	for i, count := range counts {
		if count > 0 {
			links.Active += count
			links.ToBusID[fmt.Sprint("bus", i)] = count
		}
	}
	return links
}

func brief(findings finding.List) string {
	var parts []string
	for _, f := range findings {
		parts = append(parts, fmt.Sprint(f.Severity, " ", f.Code, " ", f.GPUs))
	}
	return strings.Join(parts, ", ")
}

func TestLinksAreJudgedAgainstSiblings(t *testing.T) {
	for name, c := range map[string]struct {
		machine *Machine
		want    string
	}{
		"a healthy board":        {machineOf("A100-SXM4", switched(12, 0), switched(12, 0)), ""},
		"one link down":          {machineOf("A100-SXM4", switched(12, 0), switched(11, 1)), "error nvlink-down [1]"},
		"links that vanish":      {machineOf("A100-SXM4", switched(12, 0), NVLinks{}), "error nvlink-down [1]"},
		"a dead switch":          {machineOf("A100-SXM4", switched(10, 2), switched(10, 2)), "warning nvlink-down [0], warning nvlink-down [1]"},
		"a board with none up":   {machineOf("A100-SXM4", direct(12), direct(12)), "warning nvlink-down [0], warning nvlink-down [1]"},
		"one card of a board":    {machineOf("A100-SXM4", direct(12)), ""},
		"cards with no bridges":  {machineOf("A100 PCIe", direct(12), direct(12)), ""},
		"a bridged pair and one": {machineOf("A100 PCIe", direct(0, 0, 12), direct(0, 12), direct(12)), ""},
		"a loose bridge":         {machineOf("A100 PCIe", direct(0, 0, 12), direct(0, 12), direct(4, 0, 0, 0, 8), direct(4, 0, 0, 8)), "error nvlink-down [2], error nvlink-down [3]"},
		"a lone pair's bridge":   {machineOf("A100 80GB PCIe", direct(4, 0, 8), direct(4, 8)), "warning nvlink-down [0], warning nvlink-down [1]"},
		"a bridged H100":         {machineOf("H100 NVL", direct(6, 0, 12), direct(6, 12)), ""},
		"a wide bridge and one":  {machineOf("H200 NVL", direct(0, 0, 6, 6, 6), direct(0, 6, 0, 6, 6), direct(0, 6, 6, 0, 6), direct(0, 6, 6, 6), direct(18)), ""},
		"half of a V100 board":   {machineOf("V100-SXM2", direct(2, 0, 1, 1, 2), direct(2, 1, 0, 2, 1), direct(1, 1, 2, 0, 2), direct(1, 2, 1, 2)), ""},
		"links that are unknown": {machineOf("A100-SXM4", switched(12, 0), NVLinks{Unknown: true}), ""},
		"a card cut off a board": {machineOf("A100-SXM4", direct(4, 0, 4, 4), direct(4, 4, 0, 4), direct(4, 4, 4), direct(12)), "error nvlink-down [3]"},
	} {
		if got := brief(Judge(c.machine, Expected{})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAMachineIsJudgedAgainstWhatIsExpected(t *testing.T) {
	pairs := machineOf("A100 PCIe", direct(0, 0, 12), direct(0, 12), direct(12))
	for name, c := range map[string]struct {
		machine  *Machine
		expected Expected
		want     string
	}{
		"the same":            {pairs, Expected{Baseline: pairs}, ""},
		"no card":             {&Machine{}, Expected{}, "error missing-gpu []"},
		"too few":             {pairs, Expected{GPUs: 4}, "error missing-gpu []"},
		"fewer than baseline": {machineOf("A100 PCIe", direct(0, 0, 12), direct(0, 12)), Expected{Baseline: pairs}, "error missing-gpu []"},
		"the count decides":   {machineOf("A100 PCIe", direct(0, 0, 12), direct(0, 12)), Expected{GPUs: 2, Baseline: pairs}, ""},
		"no bridge now":       {machineOf("A100 PCIe", direct(12), direct(12), direct(12)), Expected{Baseline: pairs}, "error nvlink-down [0], error nvlink-down [1]"},
		"a bridge moved":      {machineOf("A100 PCIe", direct(0, 0, 0, 12), direct(12), direct(0, 12)), Expected{Baseline: pairs}, "error nvlink-down [1]"},
		"another model":       {machineOf("L4", NVLinks{}), Expected{Baseline: machineOf("T4", NVLinks{})}, "error unexpected-gpu [0]"},
	} {
		if got := brief(Judge(c.machine, c.expected)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// NVML's maximum width is that of the card in its slot, so it can fall together with the current width.
func TestANarrowSlotIsJudgedAgainstTheBaseline(t *testing.T) {
	now, baseline := machineOf("L4", NVLinks{}), machineOf("L4", NVLinks{})
	now.GPUs[0].PCIeLanes, now.GPUs[0].MaxPCIeLanes, baseline.GPUs[0].PCIeLanes = 8, 8, 16
	if got, want := brief(Judge(now, Expected{Baseline: baseline})), "error pcie-narrow [0]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheFabricsHealthMask(t *testing.T) {
	const completed = 3
	for mask, want := range map[uint32]string{
		0: "", 0x1aa: "", 0xa9: "error fabric-degraded [0]", 0x9a: "error fabric-degraded [0]", 0x5aa: "error fabric-degraded [0]",
		0xa6: "warning fabric-degraded [0]", 0x6a: "warning fabric-degraded [0]",
	} {
		m := machineOf("GB200", NVLinks{})
		m.GPUs[0].Fabric = NewFabric(completed, "", mask)
		if got := brief(Judge(m, Expected{})); got != want {
			t.Errorf("%#x: got %q, want %q", mask, got, want)
		}
	}
	if got := NewFabric(0, "Not Supported", 1); got.State != "" || got.Error != "" || got.Faults != nil {
		t.Errorf("a card with no fabric has %+v", got)
	}
}

type codedError uint32

func (e codedError) Error() string { return "failed" }
func (e codedError) Code() uint32  { return uint32(e) }

func TestEveryFailureToStartHasANextStep(t *testing.T) {
	for err, want := range map[error]string{
		fmt.Errorf("cuInit: %w", codedError(802)): "fabricmanager",
		codedError(12345):                         "dmesg",
		errors.New("libcuda.so.1 was not found"):  "--gpus",
	} {
		if got := CUDAFailure(err); !strings.Contains(got.Remedy, want) {
			t.Errorf("%v: got %+v, want a remedy with %q", err, got, want)
		}
	}
}
