package sim

import (
	"syscall"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// atLeast checks only a lower bound, which a busy host cannot break.
func atLeast(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if got < want {
		t.Errorf("%s took %v, want at least %v", what, got, want)
	}
}

func TestRealisticPreset(t *testing.T) {
	t.Parallel()
	want := testenv.RealisticDelays
	for _, setting := range []testenv.Setting{testenv.Realistic, want.Setting()} {
		m := testenv.NewMachine(t, testenv.Cards("4GiB"), setting)
		start := time.Now()
		m.Run(m.Command(m.Workload, "context")).Want(0)
		r := m.WaitFor("the memory to be free", func(r *testenv.Record) bool { return len(r.Live()) == 0 })
		atLeast(t, "the first context", r.Holdings[0].Start.Sub(start), want.Start+want.Context)
		atLeast(t, "freeing it", r.Holdings[0].End.Sub(r.Holdings[0].Start), want.Free)
		inspect(t, m)
		equal(t, "the lock", m.LockUse(), testenv.LockUse{Lists: 3, Held: 3 * want.List})
	}
}

func TestAllocationsWaitBehindAProcessList(t *testing.T) {
	t.Parallel()
	const list = time.Second
	m := testenv.NewMachine(t, testenv.Delays{List: list}.Setting())
	test := m.Start(m.Command(m.Workload, "context", "print=ready", "wait", "alloc=1GiB"))
	test.Expect("ready")
	start := time.Now()
	reader := m.Start(inspector(t, m))
	m.WaitFor("a list to be read", func(*testenv.Record) bool { return m.LockUse().Held > 0 })
	// A reader that is stopped keeps the lock no longer than its call takes.
	reader.Signal(syscall.SIGSTOP)
	test.Release()
	test.Wait().Want(0)
	atLeast(t, "the allocation", time.Since(start), list)
}
