package execute

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL for a test, and leakGrace for what it leaves.
	stopGrace = 5 * time.Second
	leakGrace = time.Second
	// leakPatience spares the helpers that end by themselves just after their parent.
	leakPatience = 250 * time.Millisecond
	// mostNeighbours bounds a record's list.
	mostNeighbours = 64
)

// attempt runs the test once, on the cards that are held now, and adds its record to the result.
func (r *run) attempt(ctx context.Context, group record.Group) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	rec := r.newRecord(group)
	command, scan := r.command(rec)
	watch, err := r.watchCards(rec)
	if err != nil {
		return err
	}
	rec.Start = time.Now()
	rec.WaitSeconds = rec.Start.Sub(r.asked).Seconds()
	p, err := process.Start(command)
	if err != nil {
		return err
	}
	resident := make(chan int64, 1)
	go func() { resident <- sample.PeakResident(p) }()
	watch.follow(p)
	r.test.notify(Event{Kind: Started, Cards: r.cards()})

	status := r.supervise(ctx, p, watch.failed, rec)
	rec.Seconds = time.Since(rec.Start).Seconds()
	r.noteNeighbours(rec)
	kept := r.cleanUp(p, rec)
	p.Close()
	err = watch.finish(rec, kept)

	r.noteStatus(rec, status, <-resident)
	rec.Interrupted = rec.Interrupted || err != nil
	if !rec.Interrupted && !rec.TimedOut {
		r.judge(rec, status, scan.found(), watch.sawFull())
	}
	r.result.Status, r.result.Records = status, append(r.result.Records, rec)
	r.warnOfDrift(rec)
	return err
}

func (r *run) newRecord(group record.Group) *record.Record {
	rec := &record.Record{
		Version: document.Version, Test: r.test.Name, Attempt: len(r.result.Records) + 1, Group: group,
		Cards: []record.Card{}, Method: record.Unmeasured, Distrust: "no GPU was watched while it ran",
	}
	rec.Host, _ = os.Hostname()
	if group == record.Shared {
		rec.BudgetMiB = r.request.BudgetMiB
	}
	return rec
}

// supervise passes signals on and enforces the timeout.
func (r *run) supervise(ctx context.Context, p *process.Process, failed <-chan struct{}, rec *record.Record) process.Status {
	var timeout <-chan time.Time
	if r.test.Timeout > 0 {
		timeout = time.After(r.test.Timeout)
	}
	for {
		select {
		case <-p.Done():
			return p.Wait()
		case sig := <-r.test.Signals:
			rec.Interrupted = rec.Interrupted || process.AsksToEnd(sig)
			p.Signal(sig)
			continue
		case <-timeout:
			rec.TimedOut = true
		case <-ctx.Done():
			rec.Interrupted = true
		case <-failed:
			rec.Interrupted = true
		}
		p.Stop(stopGrace)
		return p.Wait()
	}
}

// cleanUp deals with the processes that the test has left, and reports whether it kept any.
func (r *run) cleanUp(p *process.Process, rec *record.Record) (kept bool) {
	if r.test.KeepChildren {
		if kept = len(p.Leftovers(0)) > 0; kept {
			r.host.keep(p)
		}
		return kept
	}
	left := p.Leftovers(leakPatience)
	if rec.Leaked = len(left); rec.Leaked > 0 {
		outcome := "ended now"
		if !p.Stop(leakGrace) {
			outcome = "even SIGKILL has not ended them all"
		}
		r.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("left processes behind: %s; %s", phrase.List(left), outcome)})
	}
	return false
}

func (r *run) noteNeighbours(rec *record.Record) {
	if rec.Group != record.Shared {
		return
	}
	neighbours := r.lease.Neighbours()
	for _, n := range neighbours[:min(len(neighbours), mostNeighbours)] {
		rec.Neighbours = append(rec.Neighbours, phrase.Printable(n.Name))
	}
}

func (r *run) noteStatus(rec *record.Record, status process.Status, resident int64) {
	rec.ExitCode, rec.CPUSeconds = status.Code, status.CPU.Seconds()
	rec.HostMemoryMiB = size.CeilMiB(max(resident, status.MaxResident))
	if status.Signal != 0 {
		rec.Signal = process.SignalName(status.Signal)
	}
}

func (r *run) judge(rec *record.Record, status process.Status, message string, full bool) {
	rec.Passed = status.Code == 0
	if r.test.Passed != nil {
		rec.Passed = r.test.Passed(status)
	}
	switch {
	case rec.Passed:
	case message != "":
		rec.OutOfMemory = fmt.Sprintf("its output says %q", message)
	case full:
		rec.OutOfMemory = "its card was seen full"
	}
}

func (r *run) warnOfDrift(rec *record.Record) {
	if peak, _ := rec.PeakMiB(); rec.Overran() {
		r.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("overran: it used %s of a budget of %s",
			size.FormatMiB(peak), size.FormatMiB(rec.BudgetMiB))})
	}
	if rec.Group == record.CPU && rec.CardsTouched() > 0 {
		r.test.notify(Event{Kind: Warning, Message: "is in the cpu group but used a GPU: its rule is out of date"})
	}
}
