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
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/health"
)

// run is the state of one call of Run.
type run struct {
	bandwidth.Options
	report   *bandwidth.Report
	cards    []*card
	progress *progress

	hasNVML   bool
	nvmlCards []*gpu.Device // all of the machine's
}

// Run measures and judges. A driver that does not start gives a report that says why. Run returns an
// error only when there is no report: for bad options (exit.Usage), no lease, or a cancelled context.
func Run(ctx context.Context, options bandwidth.Options) (*bandwidth.Report, error) {
	r := &run{Options: options, progress: newProgress(options.Notify)}
	r.report = &bandwidth.Report{
		Version: 1, Tool: exit.Version, Convention: bandwidth.Convention, Cards: []*bandwidth.Card{}, Links: []*bandwidth.Link{},
	}
	if r.Devices != nil {
		// With --devices, the machine need not have as many cards as the baseline.
		r.Gate.GPUs = max(r.Gate.GPUs, 1)
	}
	if err := r.findCards(); exit.StatusOf(err) == exit.Usage {
		return nil, err
	} else if err != nil {
		r.progress.say("%v", err)
		r.report.StartUp = append(r.report.StartUp, health.CUDAFailure(err))
	}
	r.attachMonitors(options.Gate.GPUs > 0)
	if len(r.cards) > 0 {
		if err := r.measureUnderLease(ctx); err != nil {
			return nil, err
		}
	}
	r.surveyHealth()
	r.Gate.Judge(r.report)
	return r.report, nil
}

func (r *run) measureUnderLease(ctx context.Context) error {
	image, err := kernels.Image()
	if err != nil {
		return err
	}
	release, err := r.reserve(ctx)
	if err != nil {
		return err
	}
	defer release()
	return r.measure(ctx, image)
}

func (r *run) measure(ctx context.Context, image []byte) error {
	defer r.closeCards()
	r.eachCard(func(c *card) error { return c.open(image) })
	for _, c := range r.workingCards() {
		if err := c.makePlan(); err != nil {
			return exit.With(exit.Usage, fmt.Errorf("%s: %w", c.result, err))
		}
	}
	r.eachCard(func(c *card) error { return c.measureMemory(ctx) })
	r.retryDoubtful(ctx, r.eachCard)
	r.eachCard(func(c *card) error { return c.scratch.Free() })
	r.measureLinks(ctx)
	r.retryDoubtful(ctx, r.eachCardInTurn)
	r.eachCard(func(c *card) error {
		c.result.Busy = c.result.Busy || (c.result.Verdict == bandwidth.Slow && c.monitor.staysBusy(ctx))
		return nil
	})
	if ctx.Err() != nil {
		return errors.New("interrupted before there was a verdict")
	}
	return nil
}

// retryDoubtful measures doubtful figures again until none is left. That can only follow the first
// measurements of every card, since the other cards set a floor too.
func (r *run) retryDoubtful(ctx context.Context, each func(func(*card) error)) {
	for r.Gate.Judge(r.report); ctx.Err() == nil && slices.ContainsFunc(r.workingCards(), (*card).needsRetry); r.Gate.Judge(r.report) {
		each(func(c *card) error { return c.retry(ctx) })
	}
	for _, c := range r.cards {
		c.retryables = nil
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
	for _, c := range r.workingCards() {
		group.Go(func() { c.fail(step(c)) })
	}
	group.Wait()
}

func (r *run) eachCardInTurn(step func(*card) error) {
	for _, c := range r.workingCards() {
		c.fail(step(c))
	}
}

func (r *run) workingCards() []*card {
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
