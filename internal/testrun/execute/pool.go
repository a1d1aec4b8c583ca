package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

// Pool is a set of whole cards in which tests of unknown size run together, with no budgets. The lease
// keeps other jobs safe from them. The caller decides when there is room for one more, and runs again
// those that fail. It is safe for concurrent use.
type Pool struct {
	hold *Hold

	mu    sync.Mutex
	seats []*seat
}

// seat is a running test's place in a pool.
type seat struct {
	pool    *Pool
	name    string
	first   *gpu.Device // the card that it sees as device 0
	met     []string    // guarded by the pool's lock
	session atomic.Pointer[sample.Session]
}

// OpenPool waits until it holds all of these cards. Nil means all the job's. Its errors are those of Run.
func (h *Host) OpenPool(ctx context.Context, name string, cards []*gpu.Device, notify func(Event)) (*Pool, error) {
	hold, err := h.Hold(ctx, Test{Name: name, Cards: cards, Notify: notify})
	if err != nil {
		return nil, err
	}
	return &Pool{hold: hold}, nil
}

// Cards returns the pool's cards.
func (p *Pool) Cards() []*gpu.Device { return p.hold.Cards() }

// Close gives the cards back. Call it when the pool's tests have ended.
func (p *Pool) Close() { p.hold.Release() }

// CardUsage is the state of one of a pool's cards.
type CardUsage struct {
	Card             *gpu.Device
	UsedMiB, FreeMiB int64
	Tests            int // running, that see this card first
	Unseen           int // those of them that have not been seen on any card, and so may be yet to allocate
}

// Usage reads the pool's cards now. Its error is a *gpu.CardError.
func (p *Pool) Usage() ([]CardUsage, error) {
	cards := p.hold.cards
	usage := make([]CardUsage, len(cards))
	for i, card := range cards {
		memory, err := p.hold.machine.occupancy(card)
		if gpu.IsFailure(err) {
			return nil, err
		}
		usage[i] = CardUsage{Card: cards[i], UsedMiB: size.CeilMiB(memory.Used), FreeMiB: (memory.Capacity - memory.Used) / size.MiB}
	}
	p.mu.Lock()
	seats := slices.Clone(p.seats)
	p.mu.Unlock()
	for _, s := range seats {
		u := &usage[slices.Index(cards, s.first)]
		u.Tests++
		if session := s.session.Load(); session == nil || !session.Seen() {
			u.Unseen++
		}
	}
	return usage, nil
}

// admit gives a hold its cards and its seat.
func (p *Pool) admit(h *Hold) error {
	cards := p.hold.cards
	if h.test.Cards != nil {
		if cards = withUUIDs(cards, gpu.UUIDs(h.test.Cards)...); len(cards) == 0 {
			return fmt.Errorf("%w: none of its cards is in the pool", ledger.ErrNeverFits)
		}
	}
	cards, err := h.machine.healthy(cards, len(cards))
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if h.test.Cards == nil {
		tests := map[*gpu.Device]int{}
		for _, s := range p.seats {
			tests[s.first]++
		}
		first := slices.Index(cards, slices.MinFunc(cards, func(a, b *gpu.Device) int { return cmp.Compare(tests[a], tests[b]) }))
		cards = slices.Concat(cards[first:], cards[:first])
	}
	h.lease, h.cards, h.seat = p.hold.lease, cards, &seat{pool: p, name: h.test.Name, first: cards[0]}
	for _, other := range p.seats {
		other.meet(h.seat)
		h.seat.meet(other)
	}
	p.seats = append(p.seats, h.seat)
	return nil
}

func (s *seat) meet(other *seat) {
	if len(s.met) < mostNeighbours {
		s.met = append(s.met, other.name)
	}
}

func (s *seat) neighbours() []string {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return slices.Clone(s.met)
}

func (s *seat) leave() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.seats = slices.DeleteFunc(s.pool.seats, func(other *seat) bool { return other == s })
}
