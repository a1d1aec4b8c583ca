package runner

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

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
	needs   []rules.Rule
	tasks   []schedule.Task
	byName  map[string]int
	machine schedule.Machine
	plan    *schedule.Plan
}

func newWorkload(tests []suite.Test, needs []rules.Rule, options *Options, cards []schedule.Card) *workload {
	w := &workload{tests: tests, needs: needs, byName: make(map[string]int, len(tests))}
	cpus := cmp.Or(options.CPUs, float64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))))
	w.machine = schedule.Machine{
		Cards:         cards,
		Jobs:          cmp.Or(options.Jobs, max(int(jobsPerCPU*cpus), leastJobs)),
		CPUs:          cpus,
		HostMemoryMiB: cmp.Or(options.HostMemoryMiB, availableMemoryMiB("/")),
	}
	for i := range tests {
		w.byName[tests[i].Name] = i
	}
	typical := typicalSeconds(needs)
	for i := range tests {
		w.tasks = append(w.tasks, w.taskOf(i, typical, options.Jobs == 0))
	}
	w.plan = schedule.New(w.tasks, w.machine)
	return w
}

// taskOf states a test's need to the scheduler. A user who sets the jobs has said how many tests of
// unknown appetite the cores can take; otherwise each counts as a core for each of its PROCESSORS.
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
	task.Slots, task.Serial, task.Locks = test.Processors, test.Serial, test.Locks
	if unknown := rule.Seconds == 0 && rule.CPUs == 0; guessCPUs && (unknown || test.Processors > 1) {
		task.CPUs = max(task.CPUs, float64(max(test.Processors, 1)))
	}
	switch rule.Group {
	case rules.Shared:
		task.Cards, task.MemoryMiB, task.GPUPercent = max(rule.GPUs, 1), rule.MemoryMiB, rule.GPUPercent
	case rules.Exclusive:
		task.Cards, task.MemoryMiB, task.Whole = cmp.Or(rule.GPUs, schedule.AllCards), rule.PeakMiB, true
	}
	return task
}

// needOf is what a test asks of the ledger on its planned cards. A budget that is larger than they
// are becomes the whole cards: the test may well fit, since a budget includes headroom.
func (w *workload) needOf(i int, cards []int) execute.Need {
	rule := w.needs[i]
	need := execute.Need{Group: rule.Group, GPUs: len(cards), Seconds: rule.Seconds}
	if rule.Group == rules.Shared {
		if need.MemoryMiB = rule.MemoryMiB; w.plan.Oversized(i, &w.tasks[i]) {
			need.Group, need.MemoryMiB = rules.Exclusive, 0
		}
	}
	return need
}

func (w *workload) describe(cards []report.Card) report.Machine {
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

// hindsight is the estimate with the times that the tests really took.
func (w *workload) hindsight(results []report.Result) report.Estimate {
	tasks := slices.Clone(w.tasks)
	for i := range tasks {
		tasks[i].Seconds = results[i].Seconds()
	}
	return w.estimate(tasks)
}
