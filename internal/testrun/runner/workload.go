package runner

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// GPU tests mostly wait, and measured CPU use is a limit of its own, so jobs outnumber cores.
const jobsPerCPU, leastJobs = 4, 16

// workload is a suite planned for a machine. Its lists have one entry for each test.
type workload struct {
	tests   []suite.Test
	needs   []need
	tasks   []schedule.Task
	byName  map[string]int
	machine schedule.Machine
	plan    *schedule.Plan
}

// newWorkload plans a run. If it is gated, each test waits for Queue.OpenAnother.
func newWorkload(tests []suite.Test, needs []need, options *Options, cards []schedule.Capacity, gated bool) *workload {
	w := &workload{tests: tests, needs: needs, byName: make(map[string]int, len(tests)), machine: options.machine(cards)}
	for i := range tests {
		w.byName[tests[i].Name] = i
	}
	w.machine.Counted = suite.Capacity(tests)
	typical := typicalSeconds(needs)
	for i := range tests {
		task := w.taskOf(i, typical, options.Jobs == 0)
		task.Gated = gated
		w.tasks = append(w.tasks, task)
	}
	w.plan = schedule.New(w.tasks, w.machine)
	return w
}

// machine fills in this machine's limits for those that the user did not set.
func (o *Options) machine(cards []schedule.Capacity) schedule.Machine {
	cpus := cmp.Or(o.CPUs, float64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))))
	machine := schedule.Machine{
		Cards:         cards,
		Jobs:          cmp.Or(o.Jobs, max(int(jobsPerCPU*cpus), leastJobs)),
		CPUs:          cpus,
		HostMemoryMiB: cmp.Or(o.HostMemoryMiB, process.AvailableMemoryMiB()),
	}
	for _, card := range cards {
		if card.Integrated {
			machine.HostMemoryMiB = min(cmp.Or(machine.HostMemoryMiB, card.MemoryMiB), card.MemoryMiB)
		}
	}
	return machine
}

// taskOf states a test's need to the scheduler. A user who sets the jobs has said how many tests of
// unknown size the cores can take; otherwise each counts as a core for each of its PROCESSORS. The pool
// makes its own guess for its tests.
func (w *workload) taskOf(i int, typicalSeconds float64, guessCPUs bool) schedule.Task {
	test, rule := &w.tests[i], w.needs[i]
	var task schedule.Task
	for _, name := range test.After {
		task.After = append(task.After, w.byName[name])
	}
	if test.Disabled {
		return task
	}
	task.Seconds, task.CPUs, task.HostMemoryMiB = cmp.Or(rule.Seconds, typicalSeconds), rule.CPUs, rule.HostMemoryMiB
	task.Slots, task.Serial, task.Locks = test.Processors, test.Serial || rule.alone, test.Locks
	task.First, task.Unknown, task.Counted = rule.first, rule.pooled, test.Resources
	if unknown := rule.Seconds == 0 && rule.CPUs == 0 && !rule.pooled; guessCPUs && (unknown || test.Processors > 1) {
		task.CPUs = max(task.CPUs, float64(max(test.Processors, 1)))
	}
	switch rule.Group {
	case rules.Shared:
		task.Cards, task.MemoryMiB, task.GPUPercent = max(rule.GPUs, 1), rule.MemoryMiB, rule.GPUPercent
		task.LesserMiB = rule.lesserMiB()
	case rules.Exclusive:
		task.Cards, task.MemoryMiB, task.Whole = cmp.Or(rule.GPUs, schedule.AllCards), rule.PeakMiB, true
	}
	if w.machine.OnePool() && task.Cards != 0 && !task.Unknown {
		task.HostMemoryMiB = execute.HostMiB(rule.Rule) + task.MemoryMiB
	}
	return task
}

// requestOf is what a test asks of the ledger on its planned cards. A budget that is larger than they
// are becomes the whole cards: the test may well fit, since a budget includes headroom.
func (w *workload) requestOf(i int, cards []int) execute.Need {
	request := w.needs[i].Rule
	if request.GPUs != rules.AllGPUs {
		request.GPUs = len(cards)
	}
	if request.Group == rules.Shared {
		request.GPUs = len(cards)
		if w.plan.Oversized(i, &w.tasks[i]) {
			request.Group, request.PeakMiB, request.MemoryMiB = rules.Exclusive, request.MemoryMiB, 0
		}
	}
	if request.Group != rules.Shared || len(request.CardsMiB) != request.GPUs {
		request.CardsMiB = nil
	}
	return request
}

func (w *workload) describe(cards []inventory.Card) report.Machine {
	return report.Machine{Cards: cards, Jobs: w.machine.Jobs, CPUs: w.machine.CPUs, HostMemoryMiB: w.machine.HostMemoryMiB}
}

// warnings names the tests that get less than they ask for.
func (w *workload) warnings() []string {
	var warnings []string
	warnings = w.warn(warnings, "a need for more cards than there are get all of them", func(i int) bool {
		return w.tasks[i].Cards > len(w.machine.Cards)
	})
	return w.warn(warnings, "a need for more memory than the cards have get the largest to themselves", func(i int) bool {
		return w.tasks[i].Cards != schedule.AllCards && w.plan.Oversized(i, &w.tasks[i])
	})
}

func (w *workload) warn(warnings []string, problem string, affected func(int) bool) []string {
	var names []string
	for i := range w.tests {
		if affected(i) {
			names = append(names, w.tests[i].Name)
		}
	}
	if len(names) == 0 {
		return warnings
	}
	return append(warnings, fmt.Sprintf("tests with %s: %s", problem, someOf(names)))
}

func someOf(names []string) string {
	const shown = 3
	text := fmt.Sprintf("%q", names[0])
	for _, name := range names[1:min(shown, len(names))] {
		text += fmt.Sprintf(", %q", name)
	}
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}

func (w *workload) estimate(tasks []schedule.Task) report.Estimate {
	return report.NewEstimate(tasks, w.machine, func(i int) string { return w.tests[i].Name })
}

// hindsight is the estimate with the times that the tests really took. A test that ran with no budget
// counts with the memory that it used. Of a test that was confirmed, only the confirmation counts.
func (w *workload) hindsight(results []report.Result) report.Estimate {
	tasks := slices.Clone(w.tasks)
	for i := range tasks {
		task, records := &tasks[i], results[i].Records
		task.Seconds = results[i].Seconds()
		if len(records) == 0 {
			continue
		}
		last := &records[len(records)-1]
		if results[i].Confirmation != "" {
			task.Seconds = last.Seconds
		}
		if peak, _ := last.PeakMiB(); task.Unknown && peak > 0 {
			task.Unknown, task.Whole, task.Cards, task.MemoryMiB = false, false, 1, peak
		}
	}
	return w.estimate(tasks)
}
