// Package check runs the hardware check: a series of steps, each of which uses the programs of the
// unpacked archive as a user would, and writes one section of a report.
//
// This process never loads the driver, so a hung driver cannot hang it. Each step has a deadline,
// and the report is saved before each, so whatever happens, what was learnt is on the disk.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
)

// The files of the output folder that every run writes.
const (
	ReportFile = "report.md"
	LogFile    = "log.txt"
)

// Options say what to check, and where the results go.
type Options struct {
	Root   string // the unpacked archive
	Output string
	Only   []string // names of steps; empty for all
	Limit  time.Duration
	Python string
	Short  bool
	Force  bool // run on cards that are in use
	// FaultKernels allows the two assumptions whose kernels fault, which the driver logs as Xid 31.
	FaultKernels bool

	Progress io.Writer
}

type step struct {
	name, title string
	// share is the step's part of the time limit. It also gets what earlier steps left over.
	share time.Duration
	run   func(context.Context, *session)
}

// The assumptions come last, because they fill a card and may make a kernel fault.
var allSteps = []step{
	{"machine", "Machine", 15 * time.Second, checkMachine},
	{"bench", "Bench", 55 * time.Second, checkBench},
	{"peaks", "Measured peaks against known allocations", 40 * time.Second, checkPeaks},
	{"spikes", "Short spikes", 50 * time.Second, checkSpikes},
	{"cost", "The wrapper's cost", 35 * time.Second, checkCost},
	{"delays", "The driver's delays", 45 * time.Second, checkDelays},
	{"suite", "Example suite", 105 * time.Second, checkSuite},
	{"frameworks", "PyTorch, JAX and Numba", 135 * time.Second, checkFrameworks},
	{"assumptions", "The simulated driver's assumptions", 90 * time.Second, checkAssumptions},
}

// StepNames lists the steps in the order in which they run. The first always runs.
func StepNames() []string {
	names := make([]string, len(allSteps))
	for i, s := range allSteps {
		names[i] = s.name
	}
	return names
}

func (o *Options) steps() ([]step, error) {
	for _, name := range o.Only {
		if !slices.Contains(StepNames(), strings.TrimSpace(name)) {
			return nil, exit.Usagef("--only: %q is unknown: use %s", name, strings.Join(StepNames(), ", "))
		}
	}
	steps := slices.Clone(allSteps[:1])
	for _, s := range allSteps[1:] {
		if len(o.Only) == 0 || slices.ContainsFunc(o.Only, func(name string) bool { return strings.TrimSpace(name) == s.name }) {
			steps = append(steps, s)
		}
	}
	return steps, nil
}

// session is what the steps share. Its section is that of the running step.
type session struct {
	Options
	*section
	report  *Report
	scratch string // the commands' working folder
	log     *os.File
	refusal string // why no further step may run
}

// Run runs the steps. It returns a report, even with an error, once any step has run.
func Run(ctx context.Context, options Options) (*Report, error) {
	steps, err := options.steps()
	if err != nil {
		return nil, err
	}
	if options.Limit <= 0 {
		return nil, exit.Usagef("--time-limit must be more than 0")
	}
	return runSteps(ctx, options, steps)
}

func runSteps(ctx context.Context, options Options, steps []step) (*Report, error) {
	s := &session{Options: options, report: &Report{start: time.Now(), short: options.Short}}
	if err := s.open(); err != nil {
		return nil, err
	}
	defer s.close()
	var total, spent float64
	for _, step := range steps {
		total += step.share.Seconds()
		s.report.sections = append(s.report.sections, &section{name: step.name, title: step.title, outcome: notRun})
	}
	for i, step := range steps {
		if ctx.Err() != nil || s.refusal != "" {
			break
		}
		spent += step.share.Seconds()
		s.section = s.report.sections[i]
		s.runStep(ctx, step, s.report.start.Add(time.Duration(float64(s.Limit)*spent/total)))
	}
	if s.refusal != "" {
		return s.report, errors.Join(errors.New(s.refusal), s.save())
	}
	return s.report, s.save()
}

func (s *session) open() (err error) {
	if s.Output == "" {
		return exit.Usagef("--output needs a folder")
	}
	if s.Output, err = filepath.Abs(s.Output); err == nil {
		err = os.MkdirAll(s.Output, 0o777)
	}
	if err != nil {
		return exit.Usagef("--output: %w", err)
	}
	// A report from a real card is hard to come by, so it is never overwritten.
	if _, err := os.Stat(s.output(ReportFile)); err == nil {
		return exit.Usagef("--output: %s holds a report already; move it, or name another folder", s.Output)
	}
	if s.log, err = os.Create(s.output(LogFile)); err != nil {
		return exit.Usagef("--output: %w", err)
	}
	if s.scratch, err = os.MkdirTemp("", "gpuci-hardware-"); err != nil {
		s.log.Close()
	}
	return err
}

func (s *session) close() {
	s.log.Close()
	_ = os.RemoveAll(s.scratch)
}

func (s *session) output(name string) string { return filepath.Join(s.Output, name) }

func (s *session) save() error {
	s.report.took = time.Since(s.report.start)
	return document.WriteFile(s.output(ReportFile), s.report.markdown())
}

func (s *session) runStep(ctx context.Context, step step, deadline time.Time) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	start := time.Now()
	s.outcome = incomplete // It stays so if this process is killed.
	_ = s.save()           // The last save reports a disk that stays full.
	s.outcome = passed
	_, _ = fmt.Fprintf(s.Progress, "%s: running, for at most %.0f s\n", step.name, time.Until(deadline).Seconds())
	defer func() {
		if cause := recover(); cause != nil {
			s.fail("the check itself crashed: %v", cause)
			s.code(string(debug.Stack()))
		}
		s.took = time.Since(start)
		_, _ = fmt.Fprintf(s.Progress, "%s: %s in %.1f s\n", step.name, s.outcome, s.took.Seconds())
	}()
	step.run(ctx, s)
}

// pick returns the setting for the full or the short form.
func pick[T any](s *session, full, short T) T {
	if s.Short {
		return short
	}
	return full
}
