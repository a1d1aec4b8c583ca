package schedule

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAdmissionFollowsItsExample(t *testing.T) {
	const gib = 1024
	a := NewAdmission(Machine{Cards: cards(24 * gib)})
	a.Observe(0, Usage{PeakMiB: 8 * gib}) // With the first guess, the average is 5 GiB.
	a.Start()
	a.Start()
	for used, want := range map[int64]int{3 * gib: 2, 20 * gib: 0} {
		if a.SetUsed(0, used); a.Room() != want {
			t.Errorf("with %d MiB in use there is room for %d, want %d", used, a.Room(), want)
		}
	}
}

func TestAdmissionLearnsWhatLimitsTheSuite(t *testing.T) {
	machine := Machine{Cards: cards(16384), CPUs: 4, HostMemoryMiB: 64000}
	for name, c := range map[string]struct {
		usage Usage
		want  int
	}{
		"cores":         {Usage{Seconds: 100, CPUSeconds: 200}, 3},
		"host memory":   {Usage{HostMemoryMiB: 16000}, 4},
		"out of memory": {Usage{PeakMiB: 100, OutOfMemory: true}, 2},
		"nothing":       {Usage{}, 16},
	} {
		a := NewAdmission(machine)
		for range 20 {
			a.Observe(0, c.usage)
		}
		if got := a.Room(); got != c.want {
			t.Errorf("%s: room for %d, want %d", name, got, c.want)
		}
	}
}

func TestAdmissionSpreadsTasksOverWorkingCards(t *testing.T) {
	a := NewAdmission(Machine{Cards: cards(16384, 16384, 16384)})
	a.Lose(1)
	if diff := cmp.Diff([]int{0, 2, 0, 2}, []int{a.Start(), a.Start(), a.Start(), a.Start()}); diff != "" {
		t.Errorf("first cards (-want +got):\n%s", diff)
	}
}

func TestUnknownTasksNeverRunBesidePlacedOnes(t *testing.T) {
	unknown := Task{Seconds: 1, Unknown: true}
	q := New([]Task{shared(1, 10), unknown, unknown, unknown, {Seconds: 1}}, Machine{Cards: cards(1000), Jobs: 8}).Queue()
	for _, step := range []struct {
		done []int
		room int
		want []Start
	}{
		{nil, 2, []Start{{Task: 1}, {Task: 2}, {Task: 4}}},
		{[]int{1, 4}, 0, nil},
		{[]int{2}, 0, []Start{{Task: 3}}},
		{[]int{3}, 0, []Start{{0, []int{0}}}},
	} {
		for _, task := range step.done {
			q.Done(task)
		}
		q.AdmitUnknown(step.room)
		if diff := cmp.Diff(step.want, q.Next(0)); diff != "" {
			t.Errorf("after %v (-want +got):\n%s", step.done, diff)
		}
	}
}

func TestAdmissionCountsBothKindsOfMemoryOnAnIntegratedGPU(t *testing.T) {
	for integrated, want := range map[bool]int{false: 8, true: 5} {
		a := NewAdmission(Machine{Cards: []Capacity{{MemoryMiB: 16384, Integrated: integrated}}, HostMemoryMiB: 16384})
		a.Observe(0, Usage{PeakMiB: 2048, HostMemoryMiB: 1024})
		if got := a.Room(); got != want {
			t.Errorf("integrated %t: room for %d, want %d", integrated, got, want)
		}
	}
}
