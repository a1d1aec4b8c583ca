package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestCards(t *testing.T) {
	for setting, want := range map[string][]string{
		"":     {"Simulated GPU 16GiB 16384-256", "Simulated GPU 16GiB 16384-256"},
		"none": nil,
		"2x1GiB, 640MiB ,80 GiB:name=H100:reserved=500MiB\r\n": {
			"Simulated GPU 1GiB 1024-16", "Simulated GPU 1GiB 1024-16", "Simulated GPU 640MiB 640-10", "Simulated H100 81920-500",
		},
		"40GiB:mig=2": {
			"Simulated GPU 40GiB 40960-256", "Simulated GPU 40GiB MIG 1g.20gb 20352-0", "Simulated GPU 40GiB MIG 1g.20gb 20352-0",
		},
	} {
		var got []string
		for _, c := range inspect(t, testenv.NewMachine(t, testenv.Cards(setting))) {
			got = append(got, fmt.Sprintf("%s %d-%d", c.Name, c.TotalMiB, c.ReservedMiB))
		}
		equal(t, "cards of "+setting, got, want)
	}
}

func TestUUIDsDifferInTheirFirstDigits(t *testing.T) {
	prefixes := map[string]bool{}
	for _, c := range inspect(t, testenv.NewMachine(t, testenv.Cards("128x1GiB"))) {
		prefixes[c.UUID[:len("GPU-1234")]] = true
	}
	equal(t, "distinct prefixes", len(prefixes), 128)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"GPUCI_SIM_CARDS=16":                   `"16" is not a size`,
		"GPUCI_SIM_CARDS=1,5GiB":               `"1" is not a size`,
		"GPUCI_SIM_CARDS=16GB":                 `"16GB" is not a size`,
		"GPUCI_SIM_CARDS=-1GiB":                `"-1GiB" is not a size`,
		"GPUCI_SIM_CARDS=99999999999999TiB":    "is not a size",
		"GPUCI_SIM_CARDS=129x1GiB":             "more than 128 cards",
		"GPUCI_SIM_CARDS=1GiB:reserved=1GiB":   "no larger than its reserved memory",
		"GPUCI_SIM_CARDS=1GiB:mig=8":           "mig is above 7",
		"GPUCI_SIM_CARDS=1GiB:bandwidth=nan":   "not a positive number",
		"GPUCI_SIM_CARDS=1GiB:colour=red":      `unknown card option "colour"`,
		"GPUCI_SIM_LINKS=X PHB":                "want one label or 4",
		"GPUCI_SIM_LINKS=USB":                  `unknown link "USB"`,
		"GPUCI_SIM_PROCESSES=local,host":       `unknown behaviour "host"`,
		"GPUCI_SIM_FAULTS=melt":                `unknown fault "melt"`,
		"GPUCI_SIM_FAULTS=lost card=first":     `"first" is not a whole number`,
		"GPUCI_SIM_FAULTS=lost gpu=1":          `unknown fault option "gpu"`,
		"GPUCI_SIM_FAULTS=lost card=2":         "there is no card 2",
		"GPUCI_SIM_FAULTS=slow factor=0":       "not a positive number",
		"GPUCI_SIM_FAULTS=pcie generation=100": "generation is above 6",
	} {
		m := testenv.NewMachine(t, testenv.Setting(setting))
		name, _, _ := strings.Cut(setting, "=")
		stderr := m.Run(inspector(t, m)).Want(2).Stderr
		contains(t, stderr, "simulated driver: "+name+": ")
		contains(t, stderr, want)
	}
}

func TestCUDAPutsTheFastestCardFirst(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("8GiB:bus=9", "8GiB:bus=8", "8GiB:bandwidth=2000:bus=10"))
	nvml := inspect(t, m)
	for order, want := range map[string][3]int{"": {2, 1, 0}, "PCI_BUS_ID": {1, 0, 2}} {
		got := m.Run(withEnv(m.Command(m.Workload, "uuids"), "CUDA_DEVICE_ORDER="+order)).Want(0).Stdout
		equal(t, "order "+order, got, nvml[want[0]].UUID+","+nvml[want[1]].UUID+","+nvml[want[2]].UUID+"\n")
	}
}

func TestMIGInstancesHaveTheirOwnMemory(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("16GiB:mig=2"))
	cards := inspect(t, m)
	equal(t, "errors", cards[0].Errors, map[string]string{"utilisation": "Not Supported"})
	on := func(instance int) string { return "CUDA_VISIBLE_DEVICES=" + cards[1+instance].UUID }

	hold(m, withEnv(m.Command(m.Workload, "alloc=6GiB"), on(1)))
	m.Run(withEnv(m.Command(m.Workload, "alloc=6GiB"), on(1))).Want(1)
	m.Run(withEnv(m.Command(m.Workload, "alloc=6GiB"), on(0))).Want(0)
	cards = inspect(t, m)
	equal(t, "used", []int{cards[0].UsedMiB, cards[1].UsedMiB, cards[2].UsedMiB}, []int{6144 + contextMiB, 0, 6144 + contextMiB})
}

func TestInitialisationCostsMemoryOnEveryVisibleCard(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("3x8GiB:init=3MiB"))
	p := hold(m, withEnv(m.Command(m.Workload, "context"), "CUDA_VISIBLE_DEVICES=0,1"))
	cards := inspect(t, m)
	equal(t, "used", []int{cards[0].UsedMiB, cards[1].UsedMiB, cards[2].UsedMiB}, []int{3 + contextMiB, 3, 0})
	equal(t, "listed on the second card, and holdings", []int{len(cards[1].Compute), len(m.Record().Holdings)}, []int{0, 1})
	p.Kill()
	equal(t, "used afterwards", inspect(t, m)[1].UsedMiB, 0)
}

func TestExclusiveProcessMode(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("8GiB:exclusive-process"))
	first := m.Hold("first", "context")
	contains(t, m.Run(m.Command(m.Workload, "context")).Want(1).Stderr, "CUDA_ERROR_DEVICE_UNAVAILABLE")
	first.Kill()
	m.Run(m.Command(m.Workload, "context")).Want(0)
}
