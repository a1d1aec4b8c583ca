package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/suite"
)

var errDeadline = errors.New("the test ran out of time")

// deadline keeps the time limit of a test with TIMEOUT_AFTER_MATCH, which package execute cannot,
// since the test's output moves it. It is a writer for that output. A nil deadline does nothing.
type deadline struct {
	rule   *suite.Deadline
	cancel context.CancelCauseFunc
	cause  func() error

	mu        sync.Mutex
	timer     *time.Timer
	watch     *suite.DeadlineWatch
	triggered bool
}

func newDeadline(ctx context.Context, rule *suite.Deadline) (context.Context, *deadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &deadline{rule: rule, watch: rule.Watch(), cancel: cancel, cause: func() error { return context.Cause(ctx) }}
}

// start sets the first limit of an attempt, or none for 0.
func (d *deadline) start(limit time.Duration) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.triggered {
		d.set(limit)
	}
}

// reset forgets an attempt.
func (d *deadline) reset() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watch, d.triggered = d.rule.Watch(), false
	d.set(0)
}

func (d *deadline) Write(chunk []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.triggered {
		if d.triggered = d.watch.Triggered(chunk); d.triggered {
			d.set(d.rule.Limit)
		}
	}
	return len(chunk), nil
}

func (d *deadline) set(limit time.Duration) {
	if d.timer != nil {
		d.timer.Stop()
	}
	if limit > 0 {
		d.timer = time.AfterFunc(limit, func() { d.cancel(errDeadline) })
	}
}

func (d *deadline) expired() bool { return d != nil && errors.Is(d.cause(), errDeadline) }

func (d *deadline) release() {
	d.reset()
	d.cancel(nil)
}
