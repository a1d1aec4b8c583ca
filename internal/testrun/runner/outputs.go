package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
)

// Where files go unless the user says otherwise.
const (
	DefaultOutputDir = "gpuci-results"
	DefaultProfile   = "gpu_profile.json"
	resultsFile      = "results.json"
)

// Outputs are the files that a run leaves. Each has a default.
type Outputs struct {
	Dir         string // Gets results.json, logs/ and records/, and by default the next two.
	JUnit, HTML string
	// Profile gets the run's measurements, folded into what it holds. By default a run with no
	// rules writes DefaultProfile, but only if there is none yet.
	Profile string

	keptProfile bool
	recording   bool  // An earlier run's records have been removed.
	recordErr   error // The first failure to write one.
}

// open fills in the defaults, and finds before the run what would go wrong after it.
func (o Outputs) open(shard Shard, firstRun bool) (*Outputs, error) {
	if o.Dir == "" {
		if o.Dir = DefaultOutputDir; shard.Count > 0 {
			o.Dir = filepath.Join(o.Dir, fmt.Sprintf("shard-%d-of-%d", shard.Index, shard.Count))
		}
	}
	o.JUnit, o.HTML = cmp.Or(o.JUnit, filepath.Join(o.Dir, "junit.xml")), cmp.Or(o.HTML, filepath.Join(o.Dir, "report.html"))
	if o.Profile == "" && firstRun {
		_, err := os.Lstat(DefaultProfile)
		if o.keptProfile = err == nil; !o.keptProfile {
			o.Profile = DefaultProfile
		}
	}
	if o.Profile != "" {
		if err := profile.Check(o.Profile); err != nil {
			return nil, err
		}
	}
	for _, file := range [][2]string{{"--output-dir", o.results()}, {"--junit", o.JUnit}, {"--html", o.HTML}, {"--profile", o.Profile}} {
		if err := checkWritable(file[1]); err != nil {
			return nil, exit.Usagef("%s: %w", file[0], err)
		}
	}
	for _, path := range []string{o.results(), o.JUnit, o.HTML} {
		if err := removeStale(path); err != nil {
			return nil, exit.Usagef("cannot remove the results of an earlier run: %w", err)
		}
	}
	return &o, nil
}

// removeStale removes a file that an earlier run wrote. A link stays, and its target is emptied.
func removeStale(path string) error {
	if target, err := os.Stat(path); err != nil || !target.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.Truncate(path, 0)
	}
	if err := document.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func checkWritable(path string) error {
	switch info, err := os.Stat(path); {
	case path == "":
		return nil
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a folder", path)
	case err == nil && !info.Mode().IsRegular():
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	probe, err := os.CreateTemp(filepath.Dir(path), ".gpuci-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), document.Remove(probe.Name()))
}

func (o *Outputs) results() string   { return filepath.Join(o.Dir, resultsFile) }
func (o *Outputs) logDir() string    { return filepath.Join(o.Dir, "logs") }
func (o *Outputs) recordDir() string { return filepath.Join(o.Dir, "records") }

// write saves every file that it can, and returns a notice of where they are.
func (o *Outputs) write(run *report.Run, filtered bool) (notice string, err error) {
	writers := []func() error{
		func() error { return document.WriteJSON(o.results(), run) },
		func() error { return render(o.JUnit, run.JUnit) },
		func() error { return render(o.HTML, run.HTML) },
		func() error { return o.updateProfile(run.Records(), filtered) },
	}
	errs := make([]error, len(writers))
	var wg sync.WaitGroup
	for i, write := range writers {
		wg.Go(func() { errs[i] = write() })
	}
	wg.Wait()
	notice = fmt.Sprintf("Logs and results are in %s; the timeline is %s.", o.Dir, o.HTML)
	switch err = errors.Join(errors.Join(errs...), o.recordErr); {
	case err != nil || len(run.Records()) == 0:
	case o.keptProfile:
		notice += fmt.Sprintf("\n%s was left as it is; --profile adds a run's measurements to a profile.", DefaultProfile)
	case o.Profile != "":
		notice += fmt.Sprintf("\nThe measurements are in %s. To make rules of them: gpuci rules --profile %[1]s --format json --output gpu_rules.json", o.Profile)
	}
	return notice, err
}

func render(path string, format func() ([]byte, error)) error {
	text, err := format()
	if err != nil {
		return err
	}
	return document.WriteFile(path, text)
}

// saveRecords writes a test's measurements as soon as it ends, so that they outlast a run that is
// killed. The folder holds one run's records, for `gpuci-profiler merge`.
func (o *Outputs) saveRecords(records []record.Record) {
	if !o.recording {
		o.recording, o.recordErr = true, o.removeRecords()
	}
	for i := range records {
		o.recordErr = cmp.Or(o.recordErr, records[i].Write(o.recordDir()))
	}
}

func (o *Outputs) removeRecords() error {
	old, _ := os.ReadDir(o.recordDir())
	for _, entry := range old {
		if record.IsFileName(entry.Name()) {
			if err := document.Remove(filepath.Join(o.recordDir(), entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (o *Outputs) updateProfile(records []*record.Record, filtered bool) error {
	if o.Profile == "" || len(records) == 0 {
		return nil
	}
	return profile.AddRecords(o.Profile, records, filtered)
}
