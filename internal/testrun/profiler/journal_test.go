package profiler

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

func TestAnotherSessionLeavesTheRunsOfOtherTests(t *testing.T) {
	path, a, b := filepath.Join(t.TempDir(), "journal"), Test{Name: "a"}, Test{Name: "b"}
	session := func(description string, work func(*Journal) error) {
		t.Helper()
		j, err := OpenJournal(path, description)
		if err != nil {
			t.Fatal(err)
		}
		defer j.Close()
		if _, err := OpenJournal(path, description); err == nil {
			t.Error("two sessions have the journal at once")
		}
		if err := work(j); err != nil {
			t.Fatal(err)
		}
	}
	run := attempt{First: true, Records: []*record.Record{{Start: time.Now()}}}
	session("all", func(j *Journal) error { return j.append(a, run) })
	session("all", func(j *Journal) error { return j.append(b, run) })
	session("only b", func(j *Journal) error { return j.Forget([]Test{b}) })
	session("all", func(j *Journal) error {
		if len(j.attempts(a)) != 1 || len(j.attempts(b)) != 0 {
			t.Errorf("a has %d runs and b has %d, want 1 and 0", len(j.attempts(a)), len(j.attempts(b)))
		}
		return j.Forget([]Test{a})
	})
	if _, err := os.Stat(path); err == nil {
		t.Error("a journal with no runs was kept")
	}
}
