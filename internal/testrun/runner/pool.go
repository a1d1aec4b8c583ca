package runner

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
)

const (
	// usageEvery is how often the memory in use on the pool's cards is read.
	usageEvery = 100 * time.Millisecond
	// poolTurn is how long a pool takes new tests. It then drains and queues for the cards again, if
	// another job waits for them.
	poolTurn = time.Minute
)

// pool runs unmeasured tests beside each other, inside one lease on all the cards that keeps other
// jobs safe. schedule.Admission decides how many. Its methods belong to the dispatcher's goroutine.
type pool struct {
	host      *execute.Host
	cards     []*gpu.Device
	turn      time.Duration
	admission *schedule.Admission
	lease     *poolLease // Nil while no test needs one.
	seated    int

	// The driver's process list is blind if a test could not be measured, and it has never shown one.
	unmeasured bool
	listed     atomic.Bool
}

// poolLease is one stay on the cards. A goroutine of its own waits for them and then watches them.
type poolLease struct {
	ready chan struct{} // Closed once held and err are set.
	held  *execute.Pool
	err   error
	end   func()

	usage    atomic.Pointer[[]execute.CardUsage]
	yielding atomic.Bool
}

// seat is one test's place in the pool. A nil seat is that of a test outside it.
type seat struct {
	lease *poolLease
	first int           // The card that the test sees first.
	cards []*gpu.Device // All that it sees, in order.
}

func newPool(host *execute.Host, cards []*gpu.Device, machine schedule.Machine, options *Options) *pool {
	if options.Jobs > 0 && options.CPUs == 0 {
		machine.CPUs = 0 // The user has said how many tests of unknown size the cores can take.
	}
	return &pool{host: host, cards: cards, turn: cmp.Or(options.poolTurn, poolTurn), admission: schedule.NewAdmission(machine)}
}

// room returns how many more tests may join those that run. It is 0 where tests could not be measured
// or cannot run beside each other, and while the pool drains for another job.
func (p *pool) room() int {
	if len(p.cards) == 0 || p.blind() {
		return 0
	}
	var usage []execute.CardUsage
	if p.lease != nil {
		if p.lease.yielding.Load() {
			return 0
		}
		usage = *p.lease.usage.Load()
	}
	for at, card := range p.cards {
		p.admission.SetUsed(at, 0)
		if i := slices.IndexFunc(usage, func(u execute.CardUsage) bool { return u.Card.UUID == card.UUID }); i >= 0 {
			p.admission.SetUsed(at, usage[i].UsedMiB)
		}
	}
	return p.admission.Room()
}

// blind reports whether tests cannot be measured beside each other here.
func (p *pool) blind() bool { return !p.host.TellsProcessesApart() || p.unmeasured && !p.listed.Load() }

// join seats a test on the working cards, turned so that it sees the emptiest first.
func (p *pool) join(ctx context.Context, working []*gpu.Device, notify func(execute.Event)) *seat {
	if p.lease == nil {
		p.lease = p.open(ctx, working, notify)
	}
	p.seated++
	first := p.admission.Start()
	at := slices.Index(working, p.cards[first])
	return &seat{lease: p.lease, first: first, cards: slices.Concat(working[at:], working[:at])}
}

func (p *pool) leave(s *seat, records []record.Record) {
	if s == nil {
		return
	}
	p.seated--
	p.admission.End(s.first)
	for i := range records {
		r := &records[i]
		peak, known := r.PeakMiB()
		p.unmeasured = p.unmeasured || !known && !r.Interrupted
		if peak > 0 && r.Method == record.ByProcess {
			p.listed.Store(true)
		}
		p.admission.Observe(s.first, schedule.Usage{
			PeakMiB: peak, HostMemoryMiB: r.HostMemoryMiB, Seconds: r.Seconds, CPUSeconds: r.CPUSeconds, OutOfMemory: r.OutOfMemory != "",
		})
	}
	if p.lease.failed() || p.lease.yielding.Load() {
		p.closeIfIdle()
	}
}

// closeIfIdle releases the cards unless a test is on them.
func (p *pool) closeIfIdle() {
	if p.seated == 0 && p.lease != nil {
		p.lease.end()
		p.lease = nil
	}
}

func (p *pool) open(ctx context.Context, cards []*gpu.Device, notify func(execute.Event)) *poolLease {
	ctx, cancel := context.WithCancel(ctx)
	closing, closed := make(chan struct{}), make(chan struct{})
	lease := &poolLease{ready: make(chan struct{}), end: func() { cancel(); close(closing); <-closed }}
	lease.usage.Store(new([]execute.CardUsage))
	go func() {
		defer close(closed)
		lease.held, lease.err = p.host.OpenPool(ctx, "tests that are being measured", cards, notify)
		close(lease.ready)
		if lease.err == nil {
			go p.watch(ctx, lease)
			<-closing
			lease.held.Close()
		}
	}()
	return lease
}

// watch keeps the usage up to date. A failing card is reported by the tests that run on it.
func (p *pool) watch(ctx context.Context, l *poolLease) {
	ticker := time.NewTicker(usageEvery)
	defer ticker.Stop()
	for turnEnds := time.Now().Add(p.turn); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			if usage, err := l.held.Usage(); err == nil {
				l.usage.Store(&usage)
				if slices.ContainsFunc(usage, func(u execute.CardUsage) bool { return u.Unseen < u.Tests }) {
					p.listed.Store(true)
				}
			}
			if now.After(turnEnds) && !l.yielding.Load() {
				l.yielding.Store(othersWait(ctx, p.host, l.held.Cards()))
				turnEnds = now.Add(p.turn / 10)
			}
		}
	}
}

func (l *poolLease) failed() bool {
	select {
	case <-l.ready:
		return l.err != nil
	default:
		return false
	}
}

// await waits until the pool has its cards, and places the attempt in it.
func (s *seat) await(ctx context.Context, attempt *Attempt) error {
	if s == nil {
		return nil
	}
	select {
	case <-s.lease.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	attempt.Placement.Pool, attempt.Placement.Cards = s.lease.held, s.cards
	return s.lease.err
}
