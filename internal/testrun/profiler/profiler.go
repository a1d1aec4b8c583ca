// Package profiler measures a suite: each test several times, never with a neighbour on its cards.
//
// A test first runs with all cards visible, to show how many it uses, and then on only that many,
// beside other tests on the remaining cards. Every finished run goes into a journal, from which an
// interrupted session resumes.
package profiler

import (
	"context"
	"fmt"
	"io"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Test is a test to measure. Its runs in the journal are discarded once its Fingerprint changes.
type Test struct {
	Name, Fingerprint string
}

// Names returns the tests' names.
func Names(tests []Test) []string {
	names := make([]string, len(tests))
	for i, test := range tests {
		names[i] = test.Name
	}
	return names
}

// Job asks for exclusive runs of a test.
type Job struct {
	Name    string
	Cards   int     // 0 is all
	Runs    int     // always 1 for a source that does not batch
	Seconds float64 // how long a run took before, or 0
}

// Source is a suite that can run its tests.
type Source interface {
	// Tests lists the tests.
	Tests(ctx context.Context) ([]Test, error)
	// Batches reports whether the source saves time by doing several runs of a job in one call.
	Batches() bool
	// Run does the jobs, and reports each run to the observer from one goroutine. A result holds a
	// record for each shard. An error is the machine's or the build's, never a test's.
	Run(ctx context.Context, jobs []Job, observer Observer) error
}

// Observer receives a source's progress.
type Observer struct {
	Started  func(name string)
	Finished func(report.Result)
	Note     func(text string) // for anything else that the user should know, such as a wait for another job
}

// Session is one profiling of a suite.
type Session struct {
	Source   Source
	Runs     int
	Cards    int // for a test's first run; 0 is all
	Journal  *Journal
	Progress io.Writer
}

// Measure returns the profile of the tests. If it fails, the journal has what was measured so far.
func (s *Session) Measure(ctx context.Context, tests []Test) (*profile.Profile, error) {
	histories, resumed := map[string]*history{}, 0
	for _, test := range tests {
		h := &history{test: test, cards: s.Cards}
		for _, a := range s.Journal.attempts(test) {
			h.add(a)
			resumed++
		}
		histories[test.Name] = h
	}
	if resumed > 0 {
		_, _ = fmt.Fprintf(s.Progress, "Resuming from %s, which holds %s.\n", s.Journal.path, phrase.Plural(resumed, "run"))
	}
	for round := 1; ; round++ {
		jobs := s.jobs(tests, histories)
		if len(jobs) == 0 {
			break
		}
		if err := s.runRound(ctx, round, jobs, histories); err != nil {
			return nil, err
		}
	}
	p := profile.New()
	for _, h := range histories {
		h.addTo(p)
	}
	return p, nil
}

func (s *Session) jobs(tests []Test, histories map[string]*history) []Job {
	var jobs []Job
	for _, test := range tests {
		if job := histories[test.Name].next(s.Runs); job.Runs > 0 {
			if !s.Source.Batches() {
				job.Runs = 1
			}
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (s *Session) runRound(ctx context.Context, round int, jobs []Job, histories map[string]*history) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	asked, total, done := map[string]Job{}, 0, 0
	for _, job := range jobs {
		asked[job.Name], total = job, total+job.Runs
	}
	progress := report.NewProgress(s.Progress, s.Progress, total)
	defer progress.Close()
	progress.Note(fmt.Sprintf("Round %d: %s of %s, %s.", round, phrase.Plural(total, "run"), phrase.Plural(len(jobs), "test"), where(jobs)))

	err := s.Source.Run(ctx, jobs, Observer{
		Note: progress.Note,
		Started: func(name string) {
			if _, ok := asked[name]; ok {
				progress.Started(name)
			}
		},
		Finished: func(result report.Result) {
			job, ok := asked[result.Name]
			if !ok || result.Verdict == suite.Canceled || result.Verdict == suite.Errored || ctx.Err() != nil {
				return // a fixture that is measured already, or a run that was cut short
			}
			h, a := histories[result.Name], attemptOf(result, job)
			a.First = len(h.kept) == 0
			if err := s.Journal.append(h.test, a); err != nil {
				stop(err)
			}
			done++
			progress.Finished(described(result, a))
			if note := h.add(a); note != "" {
				progress.Note(result.Name + " " + note)
			}
		},
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil && done == 0:
		return fmt.Errorf("none of the tests ran, %s among them", jobs[0].Name)
	}
	return err
}

func where(jobs []Job) string {
	for _, job := range jobs {
		if job.Cards != 0 {
			return "each alone on its cards"
		}
	}
	return "each alone with all cards visible"
}

// described adds what was measured to a passing result.
func described(result report.Result, a attempt) report.Result {
	if result.Verdict != suite.Passed {
		return result
	}
	switch peak, known := a.peak(); {
	case !known:
		result.Reason = "not measured: " + a.distrust()
	case a.touched() == 0:
		result.Reason = "no GPU"
	default:
		result.Reason = fmt.Sprintf("%d MiB on %s", peak, phrase.Plural(a.touched(), "card"))
	}
	return result
}

// attemptOf makes the records agree with the suite's verdict, which knows more than an exit status.
func attemptOf(result report.Result, job Job) attempt {
	a := attempt{Cards: job.Cards}
	for _, r := range result.Records {
		a.Records = append(a.Records, &r)
	}
	if len(a.Records) == 0 {
		a.Records = []*record.Record{{Group: record.Exclusive, Method: record.Unmeasured, Distrust: result.Reason}}
	}
	for _, r := range a.Records {
		r.Test, r.Passed, r.Skipped = result.Name, !result.Verdict.Failure(), result.Verdict == suite.Skipped
	}
	if result.Verdict.Failure() {
		a.Failure = result.Reason
	}
	return a
}
