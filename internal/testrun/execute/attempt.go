package execute

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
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
	// leakPatience is how long a test's child processes may take to end by themselves after it.
	leakPatience = 250 * time.Millisecond
)

// attempt runs the test once, on the cards that are held now, and adds its record to the result.
func (r *run) attempt(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	rec := r.newRecord(r.test.Name, r.cards)
	rec.Attempt = max(1, r.test.Attempt) + len(r.result.Records)
	command, scan := r.command(rec)
	watch, err := r.watchCards()
	if err != nil {
		return err
	}
	defer watch.close()
	rec.Start = time.Now()
	rec.WaitSeconds = rec.Start.Sub(r.asked).Seconds()
	p, err := process.Start(command)
	if err != nil {
		return err
	}
	resident := make(chan int64, 1)
	go func() { resident <- sample.PeakResident(p.Resident, p.Done()) }()
	watch.follow(p)
	r.test.notify(Event{Kind: Started, Cards: r.cards})

	status := r.supervise(ctx, p, watch.failed(), rec)
	rec.Seconds = time.Since(rec.Start).Seconds()
	rec.Neighbours = r.neighbours()
	kept := r.cleanUp(p, rec)
	err = r.unlessStuck(func() error {
		p.Close()
		return watch.finish(rec, kept)
	})
	if _, stuck := errors.AsType[*SignalError](err); stuck {
		return err
	} else if err != nil {
		rec.Interrupted, rec.MachineFault = true, err.Error()
	}

	r.noteStatus(rec, status, <-resident)
	if !rec.Interrupted && !rec.TimedOut {
		r.judge(rec, status, scan.found(), watch.sawFull())
	}
	if watch.sawFull() && slices.ContainsFunc(r.cards, (*gpu.Device).Paged) {
		r.noteSpill(rec)
	}
	r.result.Status, r.result.Records = status, append(r.result.Records, rec)
	r.warnOfDrift(rec)
	return err
}

// command returns the test's command as this attempt runs it.
func (r *run) command(rec *record.Record) (process.Command, *scan) {
	command := r.test.Command
	command.Env = append(r.Environment(command.Env, r.cards), attemptVariable+"="+strconv.Itoa(rec.Attempt))
	if r.test.Lent != nil {
		command.Env = process.LastSettings(append(command.Env, r.test.Lent...))
	}
	command.Env = append(command.Env, r.test.Settings...)
	if r.lease != nil {
		command.Inherit = r.lease.File()
	}
	s := newScan(r.host.options.OOMMessages)
	// A test that writes straight to the caller's files can see a terminal, so they are kept if possible.
	_, direct := command.Stdout.(*os.File)
	if r.test.Lent != nil || len(r.cards) > 0 && (r.test.Scan || !direct || rec.Group == record.Shared && r.mayRetry()) {
		same := process.SameWriter(command.Stdout, command.Stderr)
		command.Stdout, command.Stderr = s.through(command.Stdout), s.through(command.Stderr)
		if same {
			command.Stderr = command.Stdout
		}
	}
	return command, s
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
			r.noteSignal(sig)
			rec.Interrupted = r.ending != nil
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

func (r *run) noteStatus(rec *record.Record, status process.Status, resident int64) {
	rec.ExitCode, rec.CPUSeconds = status.Code, status.CPU.Seconds()
	rec.HostMemoryMiB = size.CeilMiB(max(resident, status.MaxResident))
	if status.Signal != 0 {
		rec.Signal = process.SignalName(status.Signal)
	}
}

func (r *run) judge(rec *record.Record, status process.Status, evidence string, full bool) {
	rec.Passed = status.Code == 0
	if r.test.Passed != nil {
		rec.Passed = r.test.Passed(status)
	}
	switch {
	case rec.Passed:
	case evidence != "":
		rec.OutOfMemory = evidence
	case full:
		rec.OutOfMemory = "its card was seen full"
	case status.Code == process.Killed(syscall.SIGKILL).Code && anyIntegrated(r.cards):
		rec.OutOfMemory = "it was killed, as Linux does when the host's memory runs out"
	}
}

// noteSpill is for a card that was seen full where Windows then moves memory to the host. No allocation
// fails there, so a timeout is the only sign that a test had too little.
func (r *run) noteSpill(rec *record.Record) {
	const evidence = "its card was seen full, which under WDDM slows a test instead of failing it"
	if rec.TimedOut {
		rec.OutOfMemory = evidence
	} else if rec.Passed {
		r.test.notify(Event{Kind: Warning, Message: evidence + ": profile the tests on it again, or lower their needs"})
	}
}

func (r *run) warnOfDrift(rec *record.Record) {
	if peak, budget, overran := rec.Overrun(); overran {
		r.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("overran: it used %s of a budget of %s",
			size.FormatMiB(peak), size.FormatMiB(budget))})
	}
	if len(rec.Escaped) > 0 {
		r.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("used %s, which it was not given: it probably sets %s itself",
			phrase.List(rec.Escaped), gpu.MaskVariable)})
	}
	if rec.Group == record.CPU && rec.CardsTouched() > 0 {
		r.test.notify(Event{Kind: Warning, Message: "is in the cpu group but used a GPU: its rule is out of date"})
	}
}
