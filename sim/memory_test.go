package sim

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestRecordTellsWhoHeldWhat(t *testing.T) {
	m := testenv.NewMachine(t)
	const awkward = "//a:\"b\"\\\n\tü"
	first := m.Hold(awkward, "alloc=10GiB", "alloc=1GiB", "free")
	m.Hold("elsewhere", "card=1", "alloc=10GiB")
	refused := m.Run(withEnv(m.Command(m.Workload, "alloc=10GiB"), "TEST_TARGET=outer", "GPUCI_TEST_NAME=refused")).Want(1)
	contains(t, refused.Stderr, "CUDA_ERROR_OUT_OF_MEMORY")
	first.Kill()
	m.Run(withEnv(m.Command(m.Workload, "alloc-each=1GiB", "close"), "TEST_TARGET=later")).Want(0)

	r := m.Record()
	held := r.Of(awkward)[0]
	equal(t, "the first holding", []any{held.PID, held.PeakMiB, held.Killed, held.Live()},
		[]any{first.Cmd.Process.Pid, int64(11<<10 + contextMiB), true, false})
	equal(t, "its neighbours", r.Neighbours(awkward), []string{"refused"})
	equal(t, "the last test's neighbours", r.Neighbours("later"), []string{"elsewhere"})
	equal(t, "the last test's cards", r.Cards("later"), []int{0, 1})
	equal(t, "live, leaks and most at once", []int{len(r.Live()), len(r.Leaks()), r.MostAtOnce()}, []int{1, 0, 2})
	if ooms := r.OOMs(); len(ooms) != 1 || ooms[0].Test != "refused" || ooms[0].Bytes != 10<<30 {
		t.Errorf("want one request of 10 GiB refused in:\n%s", r)
	}
}

func TestRacingProcessesNeverOverfillACard(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("8GiB:context=0B:reserved=0B"))
	const racers = 24
	var processes []*testenv.Process
	for range racers {
		processes = append(processes, m.Start(m.Command(m.Workload, fmt.Sprintf("meet=%d:%s/start", racers, m.Dir), "alloc=1GiB", "wait")))
	}
	m.WaitFor("all but eight to be refused", func(r *testenv.Record) bool { return len(r.OOMs()) == racers-8 })
	equal(t, "used by the winners", inspect(t, m)[0].UsedMiB, 8192)
	for _, p := range processes {
		p.Kill()
	}
	equal(t, "used after the kills", inspect(t, m)[0].UsedMiB, 0)
}

func TestDeviceMemoryCostsNoHostMemory(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("1TiB"))
	p := m.Hold("large", "alloc=1000GiB")
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.Cmd.Process.Pid))
	must(t, err)
	var mapped, resident int
	_, err = fmt.Sscan(string(statm), &mapped, &resident)
	must(t, err)
	if resident*os.Getpagesize() > 32*mib {
		t.Errorf("%d of %d pages are resident", resident, mapped)
	}
}

func TestLateFree(t *testing.T) {
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.NeverFree)
	m.Run(m.Command(m.Workload, "alloc=1GiB")).Want(0)
	m.Hold("killed", "alloc=2GiB").Kill()
	c := inspect(t, m)[0]
	equal(t, "used and listed", []int{c.UsedMiB, len(c.Compute)}, []int{3072 + 2*contextMiB, 0})
	m.Run(m.Command(m.Workload, "alloc=14GiB")).Want(1)

	const delay = 100 * time.Millisecond
	m.SetFaults(testenv.LateFree(delay))
	start := time.Now()
	m.Run(withEnv(m.Command(m.Workload, "context"), testenv.Label("last"))).Want(0)
	r := m.WaitFor("all memory to be free", func(r *testenv.Record) bool { return len(r.Live()) == 0 })
	if lasted := r.Of("last")[0].End.Sub(start); lasted < delay {
		t.Errorf("the memory was free after %v", lasted)
	}
}

// inNamespace makes a command run in PID and mount namespaces of its own.
func inNamespace(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	attributes := syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
	}
	probe := exec.Command("true")
	probe.SysProcAttr = &attributes
	if err := probe.Run(); err != nil {
		testenv.Skip(t, testenv.NoNamespaces, err)
	}
	cmd.SysProcAttr = &attributes
	return cmd
}

func TestNamespacesShareMemoryButNotProcesses(t *testing.T) {
	m := testenv.NewMachine(t)
	// Each is process 1 in its own namespace.
	first := hold(m, inNamespace(t, m.Command(m.Workload, "alloc=1GiB")))
	second := hold(m, inNamespace(t, m.Command(m.Workload, "alloc=2GiB")))
	equal(t, "processes, from outside", inspect(t, m)[0].Compute, []process{
		{first.Cmd.Process.Pid, (1024 + contextMiB) * mib}, {second.Cmd.Process.Pid, (2048 + contextMiB) * mib},
	})
	first.Kill()
	beside := parseCards(t, m.Run(inNamespace(t, inspector(t, m))))[0]
	equal(t, "used and listed, from beside", []int{beside.UsedMiB, len(beside.Compute)}, []int{2048 + contextMiB, 0})
	old := parseCards(t, m.Run(inNamespace(t, withEnv(inspector(t, m), string(testenv.HostPIDs)))))[0]
	equal(t, "listed by an old driver", len(old.Compute), 1)
}

func TestUsersShareAMachine(t *testing.T) {
	m := testenv.NewMachine(t)
	// Another user may not be able to reach the build's own files.
	for _, path := range []string{m.Workload, testenv.File(t, "sim/libcuda.so.1")} {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(m.Dir, filepath.Base(path)), data, 0o755))
	}
	asOther := func(steps ...string) *exec.Cmd {
		cmd := withEnv(m.Command(filepath.Join(m.Dir, "workload"), steps...), "LD_LIBRARY_PATH="+m.Dir)
		cmd.Dir = m.Dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return cmd
	}
	if err := asOther("pid").Run(); err != nil {
		testenv.Skip(t, testenv.NoSecondUser, err)
	}

	own := hold(m, m.Command("sh", "-c", `umask 077; exec "$@"`, "sh", m.Workload, "alloc=10GiB"))
	if result := m.Run(asOther("alloc=10GiB")); !strings.Contains(result.Stderr, "OUT_OF_MEMORY") {
		t.Errorf("want no room for %s", result)
	}
	own.Kill()
	m.Run(asOther("alloc=10GiB")).Want(0)
}
