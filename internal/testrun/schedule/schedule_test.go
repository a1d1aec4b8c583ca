package schedule

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/synthetic"
)

func cards(sizes ...int64) []Capacity {
	var list []Capacity
	for _, size := range sizes {
		list = append(list, Capacity{MemoryMiB: size})
	}
	return list
}

func shared(seconds float64, mib int64) Task { return Task{Seconds: seconds, Cards: 1, MemoryMiB: mib} }

func times(count int, task Task) []Task { return slices.Repeat([]Task{task}, count) }

func TestPlansReachTheKnownBest(t *testing.T) {
	one := Machine{Cards: cards(1000), Jobs: 16, CPUs: 4, HostMemoryMiB: 8000}
	mixed := Machine{Cards: cards(4000, 1000), Jobs: 16}
	for name, c := range map[string]struct {
		machine Machine
		tasks   []Task
		seconds float64
		limit   Resource
	}{
		"memory":                  {one, times(8, shared(1, 250)), 2, GPUMemory},
		"over half":               {one, times(3, shared(1, 600)), 3, WholeCards},
		"utilisation":             {one, times(6, Task{Seconds: 1, Cards: 1, MemoryMiB: 10, GPUPercent: 50}), 3, GPUTime},
		"cpu":                     {one, times(6, Task{Seconds: 1, CPUs: 2}), 3, CPUTime},
		"host memory":             {one, times(6, Task{Seconds: 1, HostMemoryMiB: 4000}), 3, HostMemory},
		"jobs":                    {one, times(32, Task{Seconds: 1}), 2, JobSlots},
		"processors":              {one, times(4, Task{Seconds: 1, Slots: 8}), 2, JobSlots},
		"serial":                  {one, append(times(16, Task{Seconds: 1}), Task{Seconds: 1, Serial: true}), 2, JobSlots},
		"lock":                    {one, times(3, Task{Seconds: 1, Locks: []string{"db", "db"}}), 3, Lock},
		"counted resource":        {Machine{Jobs: 8, Counted: map[string]int{"nic": 4}}, times(6, Task{Seconds: 1, Counted: map[string]int{"nic": 2, "other": 9}}), 3, Lock},
		"a context on every card": {Machine{Cards: cards(1000, 1000, 1000), Jobs: 8}, times(6, Task{Seconds: 1, Cards: 3, MemoryMiB: 800, LesserMiB: 100}), 2, GPUMemory},
		"chain":                   {one, []Task{{Seconds: 1, After: []int{1}}, {Seconds: 2}}, 3, LongestChain},
		"more than the machine has": {
			one, times(2, Task{Seconds: 1, Cards: 3, MemoryMiB: 5000, CPUs: 99, Slots: 99, HostMemoryMiB: 1 << 30}), 2, WholeCards,
		},
		"cpu tests beside an exclusive one": {one, append(times(4, Task{Seconds: 1}), Task{Seconds: 2, Cards: AllCards, Whole: true}), 2, LongestChain},
		"small tests fill the gaps":         {one, slices.Concat(times(8, shared(1, 100)), times(2, shared(2, 800))), 4, WholeCards},
		"cards of two sizes":                {mixed, append(times(2, shared(1, 1000)), times(2, shared(1, 4000))...), 2, GPUMemory},
		"a card that takes one process":     {Machine{Cards: []Capacity{{MemoryMiB: 1000, Alone: true}}, Jobs: 8}, times(3, shared(1, 10)), 3, WholeCards},
		"a card of unknown size":            {Machine{Cards: cards(0), Jobs: 8}, times(3, shared(1, 10)), 3, WholeCards},
	} {
		t.Run(name, func(t *testing.T) {
			plan := New(c.tasks, c.machine)
			if plan.Seconds != c.seconds || plan.Bounds[0].Resource != c.limit {
				t.Errorf("takes %v s limited by %s, want %v s limited by %s", plan.Seconds, plan.Bounds[0].Resource, c.seconds, c.limit)
			}
		})
	}
}

func TestWholeTaskTakesTheSmallestCardKnownToDo(t *testing.T) {
	machine := Machine{Cards: cards(1000, 4000, 2000), Jobs: 4}
	for peak, want := range map[int64]int{500: 0, 1500: 2, 0: 1, 9000: 1} {
		tasks := []Task{{Seconds: 1, Cards: 1, Whole: true, MemoryMiB: peak}}
		plan := New(tasks, machine)
		if got := plan.Slots[0].Cards; !slices.Equal(got, []int{want}) {
			t.Errorf("peak %d: cards %v, want %d", peak, got, want)
		}
		if got := plan.Oversized(0, &tasks[0]); got != (peak == 9000) {
			t.Errorf("peak %d: Oversized = %v", peak, got)
		}
	}
}

func TestSmallTasksDoNotStarveALargeOne(t *testing.T) {
	tasks := []Task{shared(1, 300), shared(1, 1000), shared(5, 100), shared(0.5, 100), {Seconds: 5}}
	p := newProblem(tasks, Machine{Cards: cards(1000), Jobs: 8})
	slots, _ := p.simulate(policy{order: []int{0, 1, 2, 3, 4}})
	var starts []float64
	for _, slot := range slots {
		starts = append(starts, slot.Start)
	}
	if diff := cmp.Diff([]float64{0, 1, 2, 0, 0}, starts); diff != "" {
		t.Errorf("start times (-want +got):\n%s", diff)
	}
}

func TestGapOpensBesideATaskThatHangs(t *testing.T) {
	p := newProblem([]Task{shared(1, 300), shared(1, 1000), shared(5, 100)}, Machine{Cards: cards(1000), Jobs: 8})
	q := newQueue(p, policy{order: []int{0, 1, 2}})
	for _, step := range []struct {
		now  float64
		want []Start
	}{{0, []Start{{0, []int{0}}}}, {2, nil}, {20, []Start{{2, []int{0}}}}} {
		if diff := cmp.Diff(step.want, q.Next(step.now)); diff != "" {
			t.Errorf("at %v s (-want +got):\n%s", step.now, diff)
		}
	}
}

func randomCase(random *rand.Rand) ([]Task, Machine) {
	machine := Machine{Jobs: 4 + random.IntN(12), CPUs: 8, HostMemoryMiB: 8000, Counted: map[string]int{"0": 4}}
	for range 2 + random.IntN(3) {
		machine.Cards = append(machine.Cards, Capacity{MemoryMiB: 1000 * int64(1+random.IntN(4))})
	}
	tasks := make([]Task, 1+random.IntN(60))
	for i := range tasks {
		tasks[i] = Task{
			Seconds: 0.01 + random.ExpFloat64()/10, Cards: random.IntN(4) - 1, Whole: random.IntN(6) == 0,
			MemoryMiB: 1 + random.Int64N(1000), GPUPercent: random.IntN(50), CPUs: float64(random.IntN(3)),
			HostMemoryMiB: random.Int64N(3000), Slots: 1 + random.IntN(3), Serial: random.IntN(25) == 0,
		}
		for range random.IntN(5) - 1 {
			tasks[i].Locks = append(tasks[i].Locks, fmt.Sprint(random.IntN(5)))
		}
		if random.IntN(3) == 0 {
			tasks[i].Counted = map[string]int{"0": 1 + random.IntN(3)}
		}
		if random.IntN(3) == 0 {
			tasks[i].LesserMiB = 1 + random.Int64N(tasks[i].MemoryMiB)
		}
		if i > 0 && random.IntN(4) == 0 {
			tasks[i].After = []int{random.IntN(i), random.IntN(i)}
		}
	}
	return tasks, machine
}

// overcommitted checks what runs at one moment, without the package's own arithmetic.
func overcommitted(tasks []Task, machine Machine, active []Start) string {
	used := map[string]int64{}
	limits := map[string]int64{"jobs": int64(machine.Jobs), "cpu": int64(machine.CPUs), "host": machine.HostMemoryMiB}
	for _, start := range active {
		task := tasks[start.Task]
		if task.Serial && len(active) > 1 {
			return "a serial task's solitude"
		}
		used["jobs"] += int64(task.Slots)
		used["cpu"] += int64(task.CPUs)
		used["host"] += task.HostMemoryMiB
		for _, lock := range slices.Compact(slices.Sorted(slices.Values(task.Locks))) {
			used["lock "+lock]++
			limits["lock "+lock] = 1
		}
		used["counted"], limits["counted"] = used["counted"]+int64(task.Counted["0"]), int64(machine.Counted["0"])
		for position, card := range start.Cards {
			if position > 0 && task.LesserMiB > 0 {
				task.MemoryMiB = task.LesserMiB
			}
			memory, busy := fmt.Sprint("memory ", card), fmt.Sprint("busy ", card)
			limits[memory], limits[busy] = machine.Cards[card].MemoryMiB, 100
			used[busy] += int64(task.GPUPercent)
			if task.Whole {
				task.MemoryMiB = limits[memory]
			}
			used[memory] += task.MemoryMiB
		}
	}
	for name, amount := range used {
		if amount > limits[name] {
			return name
		}
	}
	return ""
}

func TestQueueIsSafeAndCompleteWhateverTheDurations(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		tasks, machine := randomCase(random)
		plan := New(tasks, machine)
		if plan.Seconds < plan.Bounds[0].Seconds-1e-9 || plan.Seconds > plan.SerialSeconds+1e-9 {
			t.Fatalf("seed %d: %v s is outside %v to %v", seed, plan.Seconds, plan.Bounds[0], plan.SerialSeconds)
		}
		q, ended := plan.Queue(), map[int]bool{}
		var active []Start
		for now := 0.0; len(ended) < len(tasks); now += random.Float64() / 5 {
			for _, start := range q.Next(now) {
				task := tasks[start.Task]
				if task.Cards == AllCards {
					task.Cards = len(machine.Cards)
				}
				early := slices.ContainsFunc(task.After, func(i int) bool { return !ended[i] })
				if ended[start.Task] || early || len(slices.Compact(slices.Clone(start.Cards))) != task.Cards {
					t.Fatalf("seed %d: bad start %+v of %+v", seed, start, task)
				}
				active = append(active, start)
			}
			if what := overcommitted(tasks, machine, active); what != "" || len(active) == 0 {
				t.Fatalf("seed %d: %d running, %d of %d ended, overcommitted: %q", seed, len(active), len(ended), len(tasks), what)
			}
			i := random.IntN(len(active))
			q.Done(active[i].Task)
			ended[active[i].Task] = true
			active = slices.Delete(active, i, i+1)
		}
	}
}

var headlineMachine = Machine{Cards: cards(16384), Jobs: 32}

func headlineTasks(seed uint64, count int) []Task {
	var tasks []Task
	for _, test := range synthetic.Suite(seed, count) {
		tasks = append(tasks, Task{Seconds: test.Seconds, Cards: int(min(test.PeakMiB, 1)), MemoryMiB: test.PeakMiB})
	}
	return tasks
}

func TestPlansComeCloseToTheBoundAndRepeat(t *testing.T) {
	const seeds = 8
	product := 1.0
	for seed := range uint64(seeds) {
		plan := New(headlineTasks(seed, 300), headlineMachine)
		product *= plan.Seconds / synthetic.LowerBound(synthetic.Suite(seed, 300), 16384, 32)
		if again := New(headlineTasks(seed, 300), headlineMachine); !cmp.Equal(plan.Slots, again.Slots) {
			t.Errorf("seed %d: two plans differ", seed)
		}
	}
	if mean := math.Pow(product, 1.0/seeds); mean < 1 || mean > 1.04 {
		t.Errorf("plans take %.3f times the lower bound, want 1 to 1.04", mean)
	}
}

func TestShardsAreEven(t *testing.T) {
	var costs []Cost
	var total Cost
	for _, task := range headlineTasks(1, 300) {
		costs = append(costs, Cost{task.Seconds, task.Seconds * float64(task.MemoryMiB) / 16384})
		total = total.Plus(costs[len(costs)-1])
	}
	loads := make([]Cost, 3)
	for group, shard := range Shard(costs, 3) {
		loads[shard] = loads[shard].Plus(costs[group])
	}
	for shard, load := range loads {
		if 3*load.Seconds > 1.03*total.Seconds || 3*load.CardSeconds > 1.03*total.CardSeconds {
			t.Errorf("shard %d has %+v of %+v", shard, load, total)
		}
	}
	if got := Shard([]Cost{{}, {}}, 1<<40); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("two groups went to shards %v", got)
	}
}

// BenchmarkPlan reports planning time for each test, which near-linear growth keeps level, and as a
// percentage of the run that is planned.
func BenchmarkPlan(b *testing.B) {
	for _, shape := range []string{"plain", "locks", "8cards"} {
		for _, count := range []int{300, 2000, 20000, 100000} {
			b.Run(fmt.Sprintf("%s/%d", shape, count), func(b *testing.B) {
				tasks, machine := headlineTasks(1, count), headlineMachine
				if shape == "8cards" {
					machine = Machine{Cards: slices.Repeat(cards(16384, 8192), 4), Jobs: 192}
				}
				for i := 0; shape == "locks" && i < count; i += 2 {
					tasks[i].Locks = []string{fmt.Sprint(i % 20)}
				}
				var plan *Plan
				for b.Loop() {
					plan = New(tasks, machine)
				}
				each := b.Elapsed().Seconds() / float64(b.N)
				b.ReportMetric(1e6*each/float64(count), "µs/test")
				b.ReportMetric(100*each/plan.Seconds, "%-of-run")
				b.ReportMetric(plan.Seconds/plan.Bounds[0].Seconds, "x-bound")
			})
		}
	}
}
