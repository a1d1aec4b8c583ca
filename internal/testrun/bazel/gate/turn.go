package gate

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/bazel/checkin"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// turn is a lease for one process of a test. Its shards are all alike to the gate, since a lookup does
// not say which of them it is for.
type turn struct {
	hold    *execute.Hold
	claimed chan struct{}        // Closed when a wrapper has checked in for it.
	ended   chan []record.Record // Gets what was measured when that wrapper has left.
}

// Start implements runner.Starter.
func (g *gate) Start(ctx context.Context, attempt *runner.Attempt) (runner.Outcome, error) {
	t, placement := g.tests[attempt.Test.Name], attempt.Placement
	placement.Notify = func(event execute.Event) { attempt.Note(event.Message) }
	hold, err := g.host.Hold(ctx, placement)
	if err != nil {
		return runner.Outcome{}, err
	}
	defer hold.Release()
	own := &turn{hold: hold, claimed: make(chan struct{}), ended: make(chan []record.Record, 1)}
	if attempt.Alone {
		g.setAlone(own)
		defer g.setAlone(nil)
		return g.confirm(ctx, t)
	}
	if !g.letGo(ctx, t, own) {
		return runner.Outcome{}, nil
	}
	// After an interrupt too, the lease must last as long as its process. Bazel ends that.
	return runner.Outcome{Records: <-own.ended}, nil
}

func (g *gate) setAlone(own *turn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.aloneFor = own
}

// letGo answers one of a test's lookups, and reports whether a process has then claimed the turn.
func (g *gate) letGo(ctx context.Context, t *test, own *turn) bool {
	if len(own.hold.Cards()) == 0 {
		g.starting <- struct{}{}
		defer func() { <-g.starting }()
	}
	g.mu.Lock()
	if len(t.waiting) == 0 || ctx.Err() != nil {
		g.mu.Unlock()
		return false
	}
	close(t.waiting[0])
	t.waiting, t.turns = t.waiting[1:], append(t.turns, own)
	g.mu.Unlock()

	select {
	case <-own.claimed:
	case <-t.ended:
	case <-ctx.Done():
	case <-time.After(g.claimPatience):
		g.openIfUnreachable()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	t.turns = slices.DeleteFunc(t.turns, func(other *turn) bool { return other == own })
	return isClosed(own.claimed)
}

// openIfUnreachable stops holding lookups if no wrapper has ever checked in.
func (g *gate) openIfUnreachable() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.checkedIn && !isClosed(g.open) {
		close(g.open)
		g.notice("No test has reached the gate, so it no longer orders them. The wrapper may be an old one, or a sandbox may hide Bazel's output base.")
	}
}

// serve answers wrappers until the listener is closed.
func (g *gate) serve(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			_ = listener.Close() // Wrappers then go through the ledger at once.
			return
		}
		go g.attend(checkin.NewConn(conn))
	}
}

// attend follows one process from its start to its end.
func (g *gate) attend(conn *checkin.Conn) {
	defer conn.Close()
	var hello checkin.Hello
	if conn.Receive(&hello) != nil || g.tests[hello.Test] == nil {
		return
	}
	t := g.tests[hello.Test]
	own, shared := g.claim(t)
	grant := checkin.Grant{CPU: g.noGPU}
	var worker *execute.Worker
	if own != nil {
		grant, worker = own.begin(conn, hello.Env)
	}
	var ending checkin.Ending
	if conn.Send(grant) == nil {
		_ = conn.Receive(&ending) // A wrapper that was killed says nothing.
	}
	if worker != nil {
		ending.Record = measure(worker, t.label, ending.Record)
	}
	g.mu.Lock()
	if !ending.WroteXML {
		t.reportsOwed++
	}
	g.mu.Unlock()
	_ = conn.Send(ending.Record)
	switch {
	case own == nil || shared:
	case ending.Record == nil:
		own.ended <- nil
	default:
		own.ended <- []record.Record{*ending.Record}
	}
}

// claim returns the turn of a process that has checked in, or nil. All the processes of a confirmation
// share one.
func (g *gate) claim(t *test) (own *turn, shared bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checkedIn = true
	switch {
	case g.aloneFor != nil:
		return g.aloneFor, true
	case len(t.turns) == 0:
		t.unplanned = true
		return nil, false
	}
	own, t.turns = t.turns[0], t.turns[1:]
	close(own.claimed)
	return own, false
}

// begin starts measuring the wrapper's processes. The worker is nil if they have no card, or cannot be
// measured; they still run under the lease.
func (own *turn) begin(conn *checkin.Conn, env []string) (checkin.Grant, *execute.Worker) {
	cards := own.hold.Cards()
	if len(cards) == 0 {
		return checkin.Grant{CPU: true}, nil
	}
	grant := checkin.Grant{Settings: own.settings(env, cards)}
	pid, err := conn.PeerPID()
	if err != nil || pid == 0 {
		return grant, nil
	}
	worker, _ := own.hold.Attach(pid, cards)
	return grant, worker
}

// settings returns what the lease adds to an environment. The rest stays with the wrapper, because JSON
// would not carry all of its bytes.
func (own *turn) settings(env []string, cards []*gpu.Device) []string {
	env = append([]string{}, env...) // Nil would stand for this process's.
	return slices.DeleteFunc(own.hold.Environment(env, cards), func(setting string) bool { return slices.Contains(env, setting) })
}

// measure joins what the gate saw on the cards with what the wrapper saw of the process, which may be nil.
func measure(worker *execute.Worker, label string, ended *record.Record) *record.Record {
	defer worker.Detach()
	r, _ := worker.Window(label) // The record and the host both keep a card's failure.
	if ended == nil {
		return nil
	}
	r.Start, r.Seconds, r.CPUSeconds, r.HostMemoryMiB = ended.Start, ended.Seconds, ended.CPUSeconds, ended.HostMemoryMiB
	r.Passed, r.ExitCode, r.Signal, r.OutOfMemory, r.Leaked = ended.Passed, ended.ExitCode, ended.Signal, ended.OutOfMemory, ended.Leaked
	r.Interrupted = r.Interrupted || ended.Interrupted
	return r
}
