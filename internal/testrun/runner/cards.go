package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
)

// residentPart is the most of a card that a program outside gpuci may hold and be taken for a
// resident, such as a display server, which the plan leaves room for. A larger one is expected to leave.
const residentPart = 10

var errNoCards = errors.New("the job has no GPU: the driver reports none, or CUDA_VISIBLE_DEVICES hides them all")

// cardSet is the same cards as the driver, the report and the plan know them.
type cardSet struct {
	real      []*gpu.Device // Empty for the cards of a dry run.
	described []inventory.Card
	planned   []schedule.Capacity
}

// cardsFor returns the job's cards. A suite that needs none runs without a driver.
func (o *Options) cardsFor(ctx context.Context, host *execute.Host, needs []need) (cardSet, error) {
	none := cardSet{described: []inventory.Card{}}
	if o.noCards {
		return none, nil
	}
	cards, err := jobCards(ctx, host)
	switch {
	case !slices.ContainsFunc(needs, func(n need) bool { return n.Group != rules.CPU }):
		if err != nil {
			return none, nil
		}
		return cards, nil
	case err != nil:
		return none, err
	}
	survey, err := host.Survey(ctx)
	if err != nil {
		return none, err
	}
	for i, card := range cards.real {
		if foreign := survey.ForeignMiB[card.MemoryID()]; foreign <= card.CapacityMiB/residentPart {
			cards.planned[i].MemoryMiB -= foreign
		}
	}
	return cards, nil
}

func jobCards(ctx context.Context, host *execute.Host) (set cardSet, err error) {
	set.real, err = usableCards(ctx, host)
	for _, card := range set.real {
		set.described = append(set.described, card.Card)
		set.planned = append(set.planned, schedule.Capacity{MemoryMiB: card.CapacityMiB, Alone: !host.Shareable(card), Integrated: card.Integrated})
	}
	return set, err
}

// usableCards returns at least one card, or an error. It returns at once when ctx ends, since loading
// a driver can take a minute.
func usableCards(ctx context.Context, host *execute.Host) ([]*gpu.Device, error) {
	var cards []*gpu.Device
	done := make(chan error, 1)
	go func() {
		var err error
		cards, err = host.UsableCards()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, errors.New("interrupted while loading the driver")
	case err := <-done:
		if err != nil || len(cards) > 0 {
			return cards, err
		}
	}
	if faults := host.Faults(); len(faults) > 0 {
		return nil, faults[0]
	}
	return nil, errNoCards
}

// usableTogether returns the most that one process can use of some cards: all the whole GPUs, or
// else the largest MIG instance.
func usableTogether(cards []*gpu.Device) []*gpu.Device {
	if whole := slices.DeleteFunc(slices.Clone(cards), func(card *gpu.Device) bool { return card.MIG }); len(whole) > 0 || len(cards) == 0 {
		return whole
	}
	return []*gpu.Device{slices.MaxFunc(cards, func(a, b *gpu.Device) int { return cmp.Compare(a.CapacityMiB, b.CapacityMiB) })}
}

// mostCardsSeen returns how many cards a test must have for no other choice of them to be better. Of
// MIG instances that are all alike, one is as good as all.
func mostCardsSeen(cards []*gpu.Device) int {
	if slices.ContainsFunc(cards, func(card *gpu.Device) bool { return !card.MIG || card.CapacityMiB != cards[0].CapacityMiB }) {
		return len(cards)
	}
	return min(len(cards), 1)
}

// maskHidesCards reports whether a working driver's cards may only be hidden from the job.
func maskHidesCards(err error) bool {
	_, masked := os.LookupEnv(gpu.MaskVariable)
	return masked && errors.Is(err, errNoCards)
}

// othersWait reports whether anything waits in the ledger for one of the cards.
func othersWait(ctx context.Context, host *execute.Host, cards []*gpu.Device) bool {
	survey, err := host.Survey(ctx)
	if err != nil {
		return false
	}
	ours := func(card ledger.Candidate) bool {
		return slices.ContainsFunc(cards, func(c *gpu.Device) bool { return c.MemoryID() == card.UUID })
	}
	return slices.ContainsFunc(survey.Entries, func(e *ledger.Entry) bool { return e.Waiting() && slices.ContainsFunc(e.Cards, ours) })
}

func describedCards(sizes cli.CardSizes) (set cardSet) {
	for i, mib := range sizes {
		set.described = append(set.described, inventory.Card{Index: i, CapacityMiB: mib})
		set.planned = append(set.planned, schedule.Capacity{MemoryMiB: mib})
	}
	return set
}
