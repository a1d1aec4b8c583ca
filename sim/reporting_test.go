package sim

import (
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestEachWayOfReportingProcesses(t *testing.T) {
	const held = (64 + contextMiB) * mib
	type entry struct {
		Who   string
		Bytes uint64
	}
	for name, want := range map[string][]entry{
		"local":         {{"process", held}},
		"host-pids":     {{"nobody", held}, {"nobody", held}},
		"zero-memory":   {{"process", 0}},
		"thread-ids":    {{"thread", held}},
		"not-available": {{"process", math.MaxUint64}},
		"hidden":        nil,
	} {
		m := testenv.NewMachine(t, testenv.Drivers[name])
		pid := m.Hold("test", "alloc=64MiB").Cmd.Process.Pid
		hold(m, withEnv(m.Command(m.Workload, "alloc=64MiB"), testenv.Outsider))
		c := inspect(t, m)[0]
		var got []entry
		for _, p := range c.Compute {
			got = append(got, entry{who(p.PID, pid), p.Bytes})
		}
		equal(t, name+": processes", got, want)
		equal(t, name+": device memory", c.UsedMiB*mib, 2*held)
	}
}

func who(id, pid int) string {
	if id == pid {
		return "process"
	}
	if _, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", pid, id)); err == nil {
		return "thread"
	}
	if _, err := os.Stat(fmt.Sprint("/proc/", id)); err == nil {
		return "another"
	}
	return "nobody"
}

func TestGraphicsAndMPSHaveTheirOwnLists(t *testing.T) {
	m := testenv.NewMachine(t)
	graphics := hold(m, withEnv(m.Command(m.Workload, "context"), testenv.Graphics))
	mps := hold(m, withEnv(m.Command(m.Workload, "context"), testenv.MPS))
	c := inspect(t, m)[0]
	equal(t, "lists", [][]process{c.Compute, c.Graphics, c.MPS},
		[][]process{{}, {{graphics.Cmd.Process.Pid, contextMiB * mib}}, {{mps.Cmd.Process.Pid, contextMiB * mib}}})
}

func TestUtilisationIsOfOneCard(t *testing.T) {
	m := testenv.NewMachine(t)
	m.Start(m.Command(m.Workload, "card=1", "busy=600s"))
	for deadline := time.Now().Add(testenv.Patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if cards := inspect(t, m); cards[1].Utilisation >= 90 {
			equal(t, "the other card's utilisation", cards[0].Utilisation, 0)
			return
		}
	}
	t.Error("the card never read as busy")
}
