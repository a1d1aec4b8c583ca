package e2e

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // These tests mostly wait.
	os.Exit(m.Run())
}

// oneCard has 16128 MiB for tests, and a context costs 128 MiB of that.
var oneCard = testenv.Cards("16GiB")

// rig runs the real wrapper around real processes on a simulated machine.
type rig struct {
	*testenv.Machine
	t       testing.TB
	wrapper string
}

func newRig(tb testing.TB, settings ...testenv.Setting) *rig {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	return &rig{Machine: testenv.NewMachine(tb, settings...), t: tb, wrapper: testenv.Tool(tb, "wrapper")}
}

func (r *rig) path(name string) string { return filepath.Join(r.Dir, name) }

// around wraps any command. The flags are split at spaces.
func (r *rig) around(name, flags string, command ...string) *exec.Cmd {
	own := []string{"--name", name, "--records", r.path("records-" + name)}
	return r.Command(r.wrapper, slices.Concat(own, strings.Fields(flags), []string{"--"}, command)...)
}

// wrap wraps the workload.
func (r *rig) wrap(name, flags, steps string) *exec.Cmd {
	return r.around(name, flags, append([]string{r.Workload}, strings.Fields(steps)...)...)
}

func (r *rig) shell(name, flags, script string) *exec.Cmd {
	return with(r.around(name, flags, "sh", "-c", script), "WORKLOAD="+r.Workload, "WRAPPER="+r.wrapper, "DIR="+r.Dir)
}

func with(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// hold returns once a wrapped test has done its steps. It goes on until released.
func (r *rig) hold(name, flags, steps string) *testenv.Process {
	r.t.Helper()
	p := r.Start(r.wrap(name, flags, steps+" print=holding wait"))
	p.Expect("holding")
	return p
}

// queue returns once the ledger has made a test wait.
func (r *rig) queue(name string, cmd *exec.Cmd) *testenv.Process {
	r.t.Helper()
	p := r.Start(cmd)
	r.until(name+" waits", func() bool {
		e := r.entry(name)
		if p.Ended() || e != nil && !e.Waiting() {
			r.t.Fatalf("%s did not wait:\n%s\n%s", name, p.Output(), r.Record())
		}
		return e != nil
	})
	return p
}

func (r *rig) entries() []*ledger.Entry {
	r.t.Helper()
	survey, err := (&ledger.Ledger{Folder: r.StateDir}).Survey(context.Background(), nil)
	r.must(err)
	return survey.Entries
}

func (r *rig) entry(name string) *ledger.Entry {
	r.t.Helper()
	entries := r.entries()
	if i := slices.IndexFunc(entries, func(e *ledger.Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return nil
}

// published waits until a shared test has told the ledger that it uses this much.
func (r *rig) published(name string, mib int64) {
	r.t.Helper()
	r.until(name+" publishes its use", func() bool {
		e := r.entry(name)
		return e != nil && !e.Waiting() && e.Held[0].UsedMiB != nil && *e.Held[0].UsedMiB == mib
	})
}

func (r *rig) until(what string, met func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(testenv.Patience); !met(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("it never happened that %s:\n%s", what, r.Record())
		}
	}
}

func finish(processes ...*testenv.Process) {
	for _, p := range processes {
		p.Release()
		p.Wait().Want(0)
	}
}

// records returns a test's records by attempt.
func (r *rig) records(name string) []*record.Record {
	r.t.Helper()
	return r.recordsIn(r.path("records-" + name))
}

func (r *rig) recordsIn(folder string) []*record.Record {
	r.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	var records []*record.Record
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !record.IsFileName(path) }) {
		rec, err := record.Decode(path, []byte(r.read(path)))
		r.must(err)
		records = append(records, rec)
	}
	slices.SortFunc(records, func(a, b *record.Record) int { return a.Attempt - b.Attempt })
	return records
}

func (r *rig) onlyRecord(name string) *record.Record {
	r.t.Helper()
	records := r.records(name)
	if len(records) != 1 {
		r.t.Fatalf("%s ran %d times, want once", name, len(records))
	}
	return records[0]
}

func (r *rig) read(path string) string {
	r.t.Helper()
	data, err := os.ReadFile(path)
	r.must(err)
	return string(data)
}

func (r *rig) write(path, text string) string {
	r.t.Helper()
	r.must(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) says(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// apart checks in the driver's record that both tests ran, never on one card together, and that
// nobody ran out of memory.
func (r *rig) apart(a, b string) {
	r.t.Helper()
	if seen := r.Record(); len(seen.Of(a)) == 0 || len(seen.Of(b)) == 0 || seen.Overlap(a, b) || len(seen.OOMs()) > 0 {
		r.t.Errorf("%s and %s were not kept apart:\n%s", a, b, seen)
	}
}

func (r *rig) together(a, b string) {
	r.t.Helper()
	if seen := r.Record(); !seen.Overlap(a, b) || len(seen.OOMs()) > 0 {
		r.t.Errorf("%s and %s did not share a card:\n%s", a, b, seen)
	}
}

// order lists tests as they first took a card.
func (r *rig) order() []string {
	var names []string
	for _, holding := range r.Record().Holdings {
		if !slices.Contains(names, holding.Test) {
			names = append(names, holding.Test)
		}
	}
	return names
}

// unshared runs a command in new user, mount and PID namespaces, after a script. It skips the test
// where the kernel allows none.
func (r *rig) unshared(cmd *exec.Cmd, script string) *exec.Cmd {
	r.t.Helper()
	flags := []string{"--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if output, err := exec.Command("unshare", append(flags, "true")...).CombinedOutput(); err != nil {
		testenv.Skip(r.t, testenv.NoNamespaces, err, string(output))
	}
	inside := r.Command("unshare", slices.Concat(flags, []string{"sh", "-ec", script + "\n\"$@\"", "sh"}, cmd.Args)...)
	inside.Env = append(slices.Clone(cmd.Env), "DIR="+r.Dir)
	return inside
}
