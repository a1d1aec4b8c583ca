// Package measure measures the memory and links of a machine's GPUs, as package bandwidth plans and
// judges them.
//
// A run holds an exclusive lease on its cards, verifies all the data that it moves, and releases
// what it created on every path but a hang. A card that fails or hangs is reported and left out of
// what follows; the others are measured to the end.
package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
)

// run is the state of one call of Run.
type run struct {
	Options
	report   *bandwidth.Report
	cards    []*card
	progress *progress
}

// Run measures and judges. It returns an error only when there is no report: for bad options
// (exit.Usage), no driver, no lease, or a cancelled context.
func Run(ctx context.Context, options Options) (*bandwidth.Report, error) {
	image, err := kernels.Image()
	if err != nil {
		return nil, err
	}
	r := &run{Options: options, progress: newProgress(options.Notify)}
	r.report = &bandwidth.Report{Version: 1, Tool: exit.Version, Convention: bandwidth.Convention, Links: []*bandwidth.Link{}}
	if err := r.findCards(); err != nil {
		return nil, err
	}
	r.attachMonitors()
	release, err := r.reserve(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := r.measure(ctx, image); err != nil {
		return nil, err
	}
	r.Gate.Judge(r.report)
	return r.report, nil
}

func (r *run) measure(ctx context.Context, image []byte) error {
	defer r.closeCards()
	r.eachCard(func(c *card) error { return c.open(image) })
	for _, c := range r.working() {
		if err := c.makePlan(); err != nil {
			return exit.With(exit.Usage, fmt.Errorf("%s: %w", c.result, err))
		}
	}
	r.eachCard(func(c *card) error { return c.measureMemory(ctx) })
	r.settle(ctx, r.eachCard)
	r.eachCard(func(c *card) error { return c.scratch.Free() })
	r.measureLinks(ctx)
	r.settle(ctx, r.eachCardInTurn)
	r.eachCard(func(c *card) error {
		c.result.Busy = c.result.Busy || (c.result.Verdict == bandwidth.Slow && c.monitor.staysAtWork(ctx))
		return nil
	})
	if ctx.Err() != nil {
		return errors.New("interrupted before there was a verdict")
	}
	return nil
}

// settle measures doubtful figures again until none is left. That can only follow the first
// measurements of every card, since the other cards set a floor too.
func (r *run) settle(ctx context.Context, each func(func(*card) error)) {
	for r.Gate.Judge(r.report); ctx.Err() == nil && slices.ContainsFunc(r.working(), (*card).hasDoubts); r.Gate.Judge(r.report) {
		each(func(c *card) error { return c.resolveDoubts(ctx) })
	}
	for _, c := range r.cards {
		c.repeats = nil
	}
}

// eachCard runs a step on the working cards, all at once because they share no memory. The
// concurrent mode is timed by the host, so with it they take turns.
func (r *run) eachCard(step func(*card) error) {
	if slices.Contains(r.Selection.Modes, bandwidth.Concurrent) {
		r.eachCardInTurn(step)
		return
	}
	var group sync.WaitGroup
	for _, c := range r.working() {
		group.Go(func() { c.fail(step(c)) })
	}
	group.Wait()
}

func (r *run) eachCardInTurn(step func(*card) error) {
	for _, c := range r.working() {
		c.fail(step(c))
	}
}

func (r *run) working() []*card {
	return slices.DeleteFunc(slices.Clone(r.cards), (*card).failed)
}

func (r *run) closeCards() {
	for _, c := range r.cards {
		c.result.Causes = c.monitor.causes()
		if c.context != nil {
			c.fail(c.context.Close())
		}
	}
}
